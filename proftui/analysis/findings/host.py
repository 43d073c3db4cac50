"""Findings that need no device events."""

from collections.abc import Iterator

import polars as pl

from proftui.analysis.findings.finding import Finding
from proftui.analysis.numbers import number, say_count, say_share, say_time, total
from proftui.analysis.query import equals
from proftui.analysis.selection import Selection
from proftui.analysis.views.providers import CPU, MEMCPY_TYPES, has_fallback, nodes_by_provider
from proftui.analysis.views.runs import runs_in_scope
from proftui.parsers.frames import has_values

_NOTABLE_SHARE = 0.03
_NOTABLE_NODE_SHARE = 0.005
_LISTED_RUNS = 10


def misplaced_nodes(selection: Selection) -> Iterator[Finding]:
    """CPU fallback and the copies that it brings, judged after warm-up."""
    profile = selection.profile
    if not has_values(profile.ops["provider"]):
        return
    warm = ";run=warm" if profile.has_warm_up and not selection.query.clauses("run") else ""
    selection = selection.of(selection.query & warm)
    nodes, runs = nodes_by_provider(selection), len(runs_in_scope(selection))
    whole = total(nodes_by_provider(selection.scope)["self_ns"])

    def cost(time: int) -> str:
        each = f", {say_time(time / runs)} a run" if runs else ""
        return f"{say_time(time)}{each}{' after warm-up' if warm else ''}: {say_share(time, whole)} of node time"

    fallen = nodes.filter(provider=CPU, is_memcpy=False) if has_fallback(profile) else nodes.clear()
    if (time := total(fallen["self_ns"])) and time >= _NOTABLE_NODE_SHARE * whole:
        yield Finding(
            f"{say_count(len(fallen), 'node')} fell back to the CPU.",
            f"Their cost is {cost(time)}. The slowest is {fallen.sort('self_ns', 'name')['name'][-1]}.",
            time,
            "node",
            f"p=CPU{warm}",
            "Replace those operators with ones that the provider supports, or fold them away.",
            measure="self",
        )
    copies = nodes.filter("is_memcpy")
    if (time := total(copies["self_ns"])) and time >= _NOTABLE_NODE_SHARE * whole:
        yield Finding(
            f"Data crosses between providers in {say_count(len(copies), 'inserted Memcpy node')}.",
            f"Their cost is {cost(time)}, which may include waiting for the device.",
            time,
            "node",
            equals("t", MEMCPY_TYPES) + warm,
            "They go away when their neighbours run on one provider.",
            measure="self",
        )


def uneven_runs(selection: Selection) -> Iterator[Finding]:
    runs = runs_in_scope(selection)
    usual = number(selection.profile.runs.filter(pl.col("note").is_null())["dur_ns"].median())
    if len(runs) < 2 or not usual:
        return
    for note in ("warm-up", "slow outlier"):
        slow = runs.filter(note=note)
        excess = total(slow["dur_ns"]) - usual * len(slow)
        if len(slow) and excess >= _NOTABLE_SHARE * total(runs["dur_ns"]):
            worst = slow.sort("dur_ns").row(-1, named=True)
            numbers = ",".join(map(str, slow["run"]))
            is_warm_up = note == "warm-up"
            remedy = "run=warm" if is_warm_up else f"run!={numbers if len(slow) <= _LISTED_RUNS else 'N,...'}"
            yield Finding(
                "The first run is warm-up, and skews the totals."
                if is_warm_up
                else f"The totals are skewed by {say_count(len(slow), 'outlier run')}.",
                f"Run {worst['run']} took {say_time(worst['dur_ns'])} against a usual {say_time(usual)}. The excess "
                f"is {say_share(excess, total(runs['dur_ns']))} of all run time.",
                excess,
                "run",
                "" if is_warm_up else f"run={numbers}",
                f"The query {remedy} leaves that out.",
            )
