"""Gives the kernels of replayed graphs their operators, from a trace of the graphs' capture.

A replay runs what was launched between the beginning and the end of its capture, in that order.
"""

import re
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from proftui.errors import InputError
from proftui.parsers.io.warnings import ParseWarning
from proftui.parsers.model import Kind, Trace
from proftui.parsers.model.links import find_modules, find_owners
from proftui.parsers.model.polars_utils import rows_where
from proftui.parsers.names import COPY_CALL, Role
from proftui.parsers.passes.loading import Loading


class _Graph(NamedTuple):
    kernels: tuple[str | None, ...]
    """Each node's kernel, if its launch names it, or "" for a copy."""
    ops: tuple[int | None, ...]
    """Rows of the captured ops."""
    signature: tuple[object, ...]
    """Equal for graphs that differ only in which instances of the modules they hold."""
    ranges: str
    """The annotations around the capture, which may state its batch size."""


def apply_capture(trace: Trace, loading: Loading) -> Trace:
    """Apply `--capture`, if it was given."""
    capture = loading.capture
    if capture is None:
        return trace
    graphs, captured_ops = _graphs(capture)
    work = trace.device_events
    is_replayed = trace.ops["role"].eq_missing(Role.GRAPH_LAUNCH)[trace.spans["op"][work["launch"]]]
    replayed = work.with_row_index("row").filter(is_replayed).sort("start_ns", maintain_order=True)
    if replayed.is_empty():
        raise InputError(f"{trace.source.name}: no graph is replayed here with its kernels; leave out --capture")
    replays = replayed.group_by("launch", maintain_order=True).agg("row", "kernel", pl.first("run"))
    replays = replays.with_columns(batch_size=trace.runs["batch_size"][replays["run"]])
    op, unmatched = work["op"].clone(), []
    for (kernels, batch_size), alike in replays.group_by("kernel", "batch_size", maintain_order=True):
        if fitting := _fitting(graphs, trace.kernels[list(kernels)], batch_size, capture):
            # The layers of a model that is captured piece by piece give graphs that are alike, and take turns.
            turns = [row for turn in range(len(alike)) for row in fitting[turn % len(fitting)].ops]
            op.scatter(alike["row"].explode(), pl.Series(turns, dtype=pl.UInt32) + len(trace.ops))
        else:
            unmatched += [len(kernels)] * len(alike)
    if len(unmatched) == len(replays):
        sizes = ", ".join(f"{size:,}" for size in sorted({len(graph.ops) for graph in graphs})[:5])
        raise InputError(
            f"{capture.source.name}: its graphs ({sizes} kernels) do not match those replayed ({unmatched[0]:,}), in "
            "number or in their names; record the capture with the same model, settings and batch size"
        )
    message = "a replayed graph matches none in the capture, and keeps no operators"
    warnings = (*trace.warnings, *([ParseWarning(message, len(unmatched))] if unmatched else []))
    ops = pl.concat([trace.ops, captured_ops], rechunk=True)
    return replace(trace, ops=ops, device_events=work.with_columns(op), warnings=warnings)


def _fitting(graphs: list[_Graph], kernels: pl.DataFrame, batch_size: int | None, capture: Trace) -> list[_Graph]:
    def fits(graph: _Graph) -> bool:
        pairs = zip(graph.kernels, kernels.rows(), strict=True)
        # ROCm runs some copies as kernels.
        return all(not named or named == name if not is_copy else named == "" for named, (name, is_copy) in pairs)

    found = [graph for graph in graphs if len(graph.ops) == len(kernels) and fits(graph)]
    if len({graph.signature for graph in found}) > 1:
        found = [graph for graph in found if re.search(rf"(?<!\d){batch_size}(?!\d)", graph.ranges)]
        if len({graph.signature for graph in found}) != 1:
            raise InputError(
                f"{capture.source.name}: several of its graphs, with other shapes, fit a replay of {len(kernels):,} "
                "kernels; record the capture of the one batch size that was replayed"
            )
    return found


def _graphs(capture: Trace) -> tuple[list[_Graph], pl.DataFrame]:
    """List the captured graphs, and the distinct operators in them, each with its module."""
    ops, spans = capture.ops, capture.spans
    role, is_call = ops["role"][spans["op"]], (ops["kind"] == Kind.RUNTIME.value)[spans["op"]]
    is_copy = ops["name"].str.contains(COPY_CALL)[spans["op"]]
    is_edge = role.is_in([Role.BEGIN_CAPTURE, Role.END_CAPTURE]).fill_null(False)
    # A driver call inside a runtime call is the same launch.
    rows = rows_where(is_call & ~is_call[spans["parent"]].fill_null(False) & (is_copy | is_edge | role.eq(Role.LAUNCH)))
    rows = rows[spans["start_ns"][rows].arg_sort()]
    owners = find_owners(rows, spans, ops)
    calls = pl.DataFrame({"row": rows, "role": role[rows], "is_copy": is_copy[rows], "op": spans["op"][owners]})
    calls = calls.with_columns(module=ops["module"][find_modules(capture)[owners]], has_operator=owners != rows)
    numbers: dict[tuple[int, str | None], int] = {}
    graphs: list[_Graph] = []
    nodes: list[tuple[str | None, int | None, int]] | None = None
    for row, own_role, copies, op, module, has_operator in calls.rows():
        if own_role == Role.BEGIN_CAPTURE:
            nodes = []
        elif own_role == Role.END_CAPTURE and nodes:
            kernels, numbered, written = zip(*nodes, strict=True)
            signature = tuple(ops.select("name", "shapes")[list(written)].rows())
            graphs.append(_Graph(kernels, numbered, signature, _annotations_around(capture, row)))
            nodes = None
        elif nodes is not None and own_role != Role.END_CAPTURE:
            if has_operator and (op, module) not in numbers:
                numbers[op, module] = len(numbers)
            kernel = "" if copies else capture.args(spans["offset"][row]).kernel
            nodes.append((kernel, numbers.get((op, module)), op))
    if not graphs:
        raise InputError(
            f"{capture.source.name}: no graph is captured in this trace; profile the program while it captures its "
            "graphs, with CPU and CUDA activities, record_shapes=True and with_stack=True"
        )
    used = ops[[op for op, _ in numbers]]
    return graphs, used.with_columns(in_module=pl.Series([module for _, module in numbers], dtype=pl.String))


def _annotations_around(trace: Trace, span: int | None) -> str:
    names = []
    while span is not None:
        op = trace.spans["op"][span]
        if trace.ops["kind"][op] == Kind.ANNOTATION:
            names.append(trace.ops["name"][op])
        span = trace.spans["parent"][span]
    return " ".join(names)
