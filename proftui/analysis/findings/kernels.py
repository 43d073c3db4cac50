"""Findings about kernels that could do the same work faster."""

import re
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from proftui.analysis.core import Profile, number, total
from proftui.analysis.findings.finding import Finding
from proftui.analysis.findings.host import LARGE, NOTABLE
from proftui.analysis.findings.review import Review
from proftui.analysis.kernels.traits import is_fp32_without_tensor_cores
from proftui.analysis.metrics.peaks import peaks_of
from proftui.analysis.metrics.throughput import node_inputs
from proftui.analysis.query import Clause, equals, search
from proftui.formatting import brief_shapes, format_duration, pluralize
from proftui.parsers.model import Kind
from proftui.parsers.names import EARLY_WORK, RUN_COPIES, UNATTRIBUTED, Role

_SLIGHT, _MUCH = 0.02, 0.25
_MISALIGNED = r"(tensorop|wmma)\w*_align1(\D|$)"  # kernels without tensor cores are all align1
_LAYOUT = "nchw_?(to|2)_?nhwc|nhwc_?(to|2)_?nchw|^batched_transpose_"
_GENERATED = r"^triton_|fusion|nvfuser"
_TENSOR_CORE_KERNEL = r"volta_|turing_|ampere_|hopper_|sm(7|8|9|1\d)\d_|cutlass_(7|8|9)\d_|_MI\d+x\d+"
_TF32_KERNEL = r"ampere_|hopper_|sm(8|9|1\d)\d_"
_NO_TENSOR_CORES = r"GTX|\bT(400|500|550|600|1000|1200|2000)\b|\bMX\d{3}|\bMI(6|8|25|50|60)\b"
_LOW_ROOF, _FAIR_ROOF, _BIG_NS = 25, 50, 100_000
_LONG_SEQUENCE, _LISTED_SHAPES = 32, 12
_BATCHED_PRODUCTS = ["aten::bmm", "aten::baddbmm", "MatMul", "FusedMatMul"]


def _took(review: Review, work: pl.DataFrame) -> str:
    count, time = pluralize(total(work["calls"]), "call"), format_duration(total(work["dur_ns"]))
    return f"{count} took {time}; the largest is {review.largest(work)}."


def _owner_ops(review: Review) -> pl.Series:
    return review.profile.spans["op"][review.work["owner"]]


def attention_ops(profile: Profile) -> pl.Series | None:
    """Mark the ops that make or read a matrix of scores which a softmax and a batched product both handle."""
    ops = profile.ops.drop_nulls("shapes")
    softmaxes = ops.filter(pl.col("op_type").str.contains("^(aten::_?(safe_)?softmax|Softmax)$"))
    products = ops.filter(pl.col("op_type").is_in(_BATCHED_PRODUCTS))
    last_two = softmaxes["shapes"].str.extract_groups(r"^\[\[[\d,]+,(\d+),(\d+)\]").struct.unnest().drop_nulls()
    sizes = {(int(q), int(k)) for q, k in last_two.rows() if min(int(q), int(k)) >= _LONG_SEQUENCE}
    sizes = {(q, k) for q, k in sizes if products["shapes"].str.contains(f",{q},{k}]", literal=True).any()}
    if not sizes:
        return None
    found = profile.ops["shapes"].str.contains_any([f",{q},{k}]" for q, k in sizes]).fill_null(False)
    # Other tensors may end in the same two sizes, but the scores have a dimension for the heads too.
    of_scores = "|".join(rf"\[\d+,\d+,{q},{k}\]" for q, k in sizes)
    found &= profile.ops["shapes"].str.contains(of_scores) | profile.ops["op_type"].str.contains("bmm$|(?i)softmax")
    making = "|".join(rf"\d,{q},\d+\],\[[\d,]+,\d+,{k}\]" for q, k in sizes)
    is_product = profile.ops["op_type"].is_in(_BATCHED_PRODUCTS)
    found |= (is_product & profile.ops["shapes"].str.contains(making)).fill_null(False)
    return found


def fused_attention_advice(review: Review) -> str:
    if review.is_torch:
        return "Use torch.nn.functional.scaled_dot_product_attention, which never stores the scores."
    return "Fuse it into one Attention node, as onnxruntime.transformers.optimizer does."


def unfused_attention(review: Review) -> Iterator[Finding]:
    if (is_attention := attention_ops(review.profile)) is None:
        return
    ops = _owner_ops(review)
    if review.weighs(work := review.work.filter(is_attention[ops]), LARGE):
        types = review.profile.ops["op_type"][ops.filter(is_attention[ops]).unique()].unique().sort()
        sentence = f"Unfused attention is {review.device_share(work)}."
        time = format_duration(total(work["dur_ns"]))
        evidence = f"{', '.join(types)} write and read the whole matrix of scores, for {time}."
        shapes = review.profile.ops["shapes"][ops.filter(is_attention[ops]).unique()].unique().sort()
        clauses = equals("t", *types), equals("s", *shapes) if len(shapes) <= _LISTED_SHAPES else None
        finding = review.about_work(work, 3, sentence, evidence, fused_attention_advice(review), *clauses)
        yield replace(finding, view="node")


def misaligned_products(review: Review) -> Iterator[Finding]:
    if review.weighs(work := review.work_of(review.profile.kernels["name"].str.contains(_MISALIGNED)), _SLIGHT):
        sentence = f"Misaligned matrix products (align1 kernels) are {review.device_share(work)}."
        advice = "Pad their dimensions to multiples of 8, so that faster kernels apply."
        yield review.about_work(work, 2, sentence, _took(review, work), advice, search("k", _MISALIGNED))


def layout_conversions(review: Review) -> Iterator[Finding]:
    if review.weighs(work := review.work_of(review.profile.kernels["name"].str.contains(f"(?i){_LAYOUT}")), _SLIGHT):
        sentence = f"Converting between NCHW and NHWC is {review.device_share(work)}."
        how = "memory_format=torch.channels_last" if review.is_torch else "NHWC"
        advice = f"The convolutions run in NHWC: keep the model and its inputs in {how}."
        yield review.about_work(work, float("inf"), sentence, _took(review, work), advice, review.naming(work))


def fp32_matrix_work(review: Review) -> Iterator[Finding]:
    profile, rows = review.profile, review.profile.kernels.select("name", "builtin_group").rows()
    is_fp32 = pl.Series([group in ("gemm", "conv") and is_fp32_without_tensor_cores(name) for name, group in rows])
    has_tensor_cores, has_tf32 = _tensor_cores(profile)
    if has_tensor_cores and review.weighs(work := review.work_of(is_fp32), LARGE):
        sentence = f"FP32 matrix work is {review.device_share(work)}, on a GPU with tensor cores."
        advice = "Try mixed precision (autocast)" if review.is_torch else "Try FP16"
        advice += ", or allow TF32." if has_tf32 else "."
        yield review.about_work(work, 2, sentence, _took(review, work), advice, review.naming(work))


def _tensor_cores(profile: Profile) -> tuple[bool, bool]:
    """Whether the device has tensor cores, and whether they do TF32. Where it is not described, its kernels tell."""
    device, names = profile.trace.metadata.device(profile.work["device"][0]), profile.kernels["name"]
    if device and re.search(_NO_TENSOR_CORES, device.name):
        return False, False
    if device and (model := re.search(r"\bMI(\d{3})", device.name)):
        return True, 300 <= int(model[1]) < 350
    is_amd = (device and re.search("AMD|Radeon", device.name)) or names.str.contains("^Cijk_").any()
    if device and device.compute_major and not is_amd:
        return device.compute_major >= 7, device.compute_major >= 8
    return names.str.contains(_TENSOR_CORE_KERNEL).any(), names.str.contains(_TF32_KERNEL).any()


def unfused_element_wise(review: Review) -> Iterator[Finding]:
    kernels = review.profile.kernels
    is_plain = (kernels["builtin_group"] == "element-wise") & ~kernels["name"].str.contains(_GENERATED)
    work = review.work_of(is_plain)
    # One big kernel has nothing to be fused with.
    if review.gpu == "GPU" and review.weighs(work, _MUCH) and work["kernel"].n_unique() > 2:
        has_generated = kernels["name"].str.contains(_GENERATED).any()
        is_compiled = review.profile.ops["role"].eq(Role.COMPILED).any()
        if not review.is_torch:
            advice = "Fuse chains of them, so that each tensor is read and written once."
        elif is_compiled:
            advice = "These ran outside the compiled code: look for graph breaks, and for what was left out of it."
        else:
            advice = "torch.compile fuses chains of them, so that each tensor is read and written once."
        clauses: list[Clause] = [equals("g", *review.profile.groups_like("element-wise"))]
        clauses += [~search("k", _GENERATED)] * has_generated
        sentence = f"Unfused element-wise kernels are {review.device_share(work)}."
        yield review.about_work(work, 2, sentence, _took(review, work), advice, *clauses)


def far_below_the_roof(review: Review) -> Iterator[Finding]:
    profile = review.profile
    if not peaks_of(profile) or review.work.is_empty():
        return
    work = review.work.with_columns(node=profile.ops["node"][_owner_ops(review)])
    sums = work.group_by("node").agg(pl.sum("dur_ns"), calls=pl.col("owner").n_unique())
    sums = sums.filter(pl.col("dur_ns") >= _BIG_NS * pl.col("calls"))
    if total(sums["dur_ns"]) < NOTABLE * review.work_ns:
        return
    low = sums.join(node_inputs(review.selection.scope), "node").filter(pl.col("roof_percent") < _LOW_ROOF)
    low = low.join(profile.ops.select("node", "op_type").unique("node"), "node").sort("dur_ns", "node", descending=True)
    for nodes in low.partition_by("op_type", maintain_order=True):
        if review.weighs(own := work.filter(pl.col("node").is_in(nodes["node"].implode())), NOTABLE):
            worst = nodes.row(0, named=True)
            roof = number(nodes["roof_percent"].dot(nodes["dur_ns"])) / total(nodes["dur_ns"])
            finding = review.about_work(
                own,
                _FAIR_ROOF / max(roof, 0.01),
                f"{worst['op_type']} reaches only {roof:.0f}% of the device's limit, in {review.device_share(own)}.",
                f"Its costliest slow inputs are {brief_shapes(worst['shapes'])}; {worst['bound']} sets the limit.",
                "Try other shapes, a contiguous layout, or another kernel for it.",
                equals("t", worst["op_type"]),
            )
            yield replace(finding, view="node")


def work_without_operator(review: Review) -> Iterator[Finding]:
    """Say what the operator views cannot explain. No fix wins time here."""
    profile, work = review.profile, review.selection.work
    if profile.lacks_launches:
        return
    ops, owners = profile.ops, profile.spans["op"][work["owner"]]
    is_replayed = ops["role"].eq_missing(Role.GRAPH_LAUNCH)[profile.spans["op"][work["launch"]]].fill_null(False)
    is_named = work["op"].is_not_null()
    if review.weighs(replayed := work.filter(is_replayed & ~is_named), LARGE):
        how = "Profile the program while it captures its graphs, with shapes and stacks, and give that as --capture."
        yield Finding(
            f"{review.device_share(replayed)} is in replayed graphs, whose operators are not recorded.",
            f"{pluralize(replayed['launch'].n_unique(), 'replay')} ran {pluralize(len(replayed), 'kernel')}.",
            None,
            "kernel",
            review.query(equals("t", *ops["op_type"][owners.filter(is_replayed)].unique().sort())),
            how if review.is_torch else None,
        )
    is_stray = (ops["kind"] != Kind.OPERATOR.value) & ~ops["name"].is_in([EARLY_WORK, RUN_COPIES])
    is_stray = is_stray[owners] & ~is_replayed
    if ops["kind"].eq(Kind.OPERATOR.value).any() and review.weighs(stray := work.filter(is_stray), LARGE):
        launchers = ops["op_type"][owners.filter(is_stray).unique()].unique().sort()
        origin = "no recorded launch" if launchers.to_list() == [UNATTRIBUTED] else "a launch outside any operator"
        yield Finding(
            f"{review.device_share(stray)} has no operator.",
            f"That is {pluralize(len(stray), 'kernel')} with {origin}, which only the kernel views explain.",
            None,
            "kernel",
            review.query(equals("t", *launchers)),
        )
