"""Findings about memory: why it ran out, what grows, and what takes most of it."""

import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from proftui.analysis.core import total
from proftui.analysis.findings.finding import Finding
from proftui.analysis.memory.ledger import Ledger
from proftui.analysis.memory.moments import END, FAILURE, Moment
from proftui.analysis.query import Query, equals
from proftui.formatting import capitalized, format_bytes, format_percent, join_words, pluralize
from proftui.parsers.names.frames import FOLDERS_ABOVE

_MUCH_CACHED = 0.05  # of what is reserved; less may be only the rounding of sizes
_LARGE_PART = 0.25
_FEWEST_RISES = 3
_LEAST_GROWTH = 1 << 20
_NEARLY_ALWAYS = 0.8
_ADVICE = {
    "activations": "Lower the batch size and accumulate gradients, or checkpoint activations, which costs a second "
    "forward pass. For inference, run under torch.inference_mode().",
    "optimizer state": "Shard the optimizer across GPUs with FSDP or ZeRO, use an 8-bit one, or train fewer "
    "parameters, as with LoRA. For temporaries inside its step, create it with fused=True.",
    "gradients": "Lower the batch size, call zero_grad(set_to_none=True), and freeze the parameters that need no "
    "training. Or shard the gradients across GPUs with FSDP.",
    "weights": "Load the model in bfloat16 or quantised, which lowers the precision, or shard it across GPUs.",
}
_RECORD_HISTORY = (
    "Record with `proftui record --memory`, or call torch.cuda.memory._record_memory_history() before the model "
    "is made."
)


def explain_memory(moment: Moment) -> list[Finding]:
    """Give a snapshot's findings. `moment` is the failure, if there was one, and else the peak."""
    ledger = moment.ledger
    return [*explain_failure(ledger), *explain_growth(ledger), *_explain_largest(moment), *_lack_of_history(ledger)]


def _leading_to(ledger: Ledger, at: str | int) -> dict[str, Any]:
    device = None if ledger.number is None else equals("dev", ledger.number)
    return {"view": "alive", "query": Query.of(device, equals("at", at))}


def _short(source: str) -> str:
    return re.sub(FOLDERS_ABOVE, r"\1", source)


def by_source(blocks: pl.DataFrame) -> pl.DataFrame:
    sums = blocks.group_by("source").agg(pl.sum("bytes"), pl.len(), pl.col("is_users").any())
    return sums.sort("bytes", "source", descending=[True, False])


def by_purpose(blocks: pl.DataFrame) -> dict[str, int]:
    """Sum the bytes whose purpose is known, the largest first."""
    sums = blocks.drop_nulls("purpose").group_by("purpose").agg(pl.sum("bytes"))
    return dict(sums.sort("bytes", "purpose", descending=True).rows())


def explain_failure(ledger: Ledger) -> Iterator[Finding]:
    """Say why the last request failed, from the state at that moment."""
    if not ledger.failures:
        return
    failure = ledger.failures[-1]
    moment = Moment(ledger, failure.moment)
    origin = ledger.origins.row(failure.origin, named=True) if failure.origin is not None else {}
    place = f" at {_short(origin['source'])}" if origin.get("source") else ""
    cached = max((moment.reserved_bytes or 0) - moment.live_bytes, 0)
    state = [f"{format_bytes(moment.live_bytes)} were alive", f"{format_bytes(cached)} cached"]
    if failure.device_free_bytes is not None:
        state.append(f"{format_bytes(failure.device_free_bytes)} free on the device")
    elif ledger.capacity_bytes:
        state[-1] += f", of the device's {format_bytes(ledger.capacity_bytes)}"
    evidence = f"{join_words(state)}."
    blocks = moment.alive()
    if len(blocks):
        source, size, *_ = by_source(blocks).row(0)
        evidence += f" The most was held by {_short(source)}: {format_bytes(size)}."
    if len(ledger.failures) > 1:
        evidence += f" This is the last of {len(ledger.failures):,} failures."

    asked = format_bytes(failure.bytes)
    would_fit = cached + (failure.device_free_bytes or 0) >= failure.bytes
    if would_fit and cached >= _MUCH_CACHED * (moment.reserved_bytes or 0) > 0:
        id = "fragmentation"
        sentence = f"Memory ran out by fragmentation: no cached piece could hold {asked}{place}."
        if ledger.is_expandable:
            advice = "The cache may belong to other streams or to CUDA graphs. Use fewer of those, or a smaller batch."
        else:
            advice = "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, which lets the allocator join its pieces."
    else:
        id = "out-of-memory"
        sentence = f"Memory ran out: {asked} more did not fit{place}."
        purposes = by_purpose(blocks)
        if failure.bytes > moment.live_bytes or not purposes:
            advice = "Make that tensor smaller: lower the batch size or the sequence length, or compute it in chunks."
        else:
            largest = next(iter(purposes))
            advice = f"Make that tensor smaller, or hold less in {largest}. {_ADVICE[largest]}"
    source = origin["source"] if origin.get("is_users") else None
    yield Finding(
        id=id, finding=sentence, evidence=evidence, advice=advice, source=source, **_leading_to(ledger, FAILURE)
    )


def explain_growth(ledger: Ledger) -> Iterator[Finding]:
    """Find the line that holds more at the end of nearly every step than at the end of the one before."""
    ends = pl.Series(ledger.step_ends, dtype=pl.Int64)
    steps = len(ends) - 1
    if steps < _FEWEST_RISES:
        return
    blocks = ledger.blocks.drop_nulls("origin")
    origins = ledger.origins.select("source", "is_users", "purpose")[blocks["origin"]]
    blocks = blocks.hstack(origins).filter(pl.col("purpose").ne_missing("weights")).drop_nulls("source")
    freed = blocks.drop_nulls("died")
    changes = pl.concat(
        [
            blocks.select("source", "is_users", "bytes", step=ends.search_sorted(blocks["born"])),
            freed.select("source", "is_users", -pl.col("bytes"), step=ends.search_sorted(freed["died"])),
        ]
    )
    by_step = changes.filter(pl.col("step").is_between(1, steps)).group_by("source", "is_users", "step").sum()
    rises = pl.col("bytes") > 0
    growing = by_step.group_by("source", "is_users").agg(
        pl.sum("bytes"),
        rises=rises.sum(),
        falls=(pl.col("bytes") < 0).sum(),
        last_rise=pl.col("step").filter(rises).max(),
    )
    growing = growing.filter(
        pl.col("rises") >= max(_FEWEST_RISES, _NEARLY_ALWAYS * steps),
        pl.col("bytes") >= _LEAST_GROWTH,
        falls=0,
        last_rise=steps,
    )
    # Blocks from before the history may be freed as the new ones are made, as in a buffer of fixed length.
    growth = ledger.live_bytes(ends[-1]) - ledger.live_bytes(ends[0])
    if growing.is_empty() or 2 * growth < total(growing["bytes"]):
        return
    line = growing.sort("bytes", "source").row(-1, named=True)
    others = f" So do {pluralize(len(growing) - 1, 'other line')}." if len(growing) > 1 else ""
    yield Finding(
        id="growing-memory",
        finding=f"Memory from {_short(line['source'])} grows by {format_bytes(line['bytes'] / steps)} with each step.",
        evidence=f"It rises in {line['rises']} of {steps} steps and never falls, which looks like a leak.{others}",
        advice="Look for a list or a sum that keeps these tensors. Keep loss.item() or tensor.detach().cpu() instead: "
        "a tensor that needs a gradient holds on to its whole graph.",
        source=line["source"] if line["is_users"] else None,
        focus=line["source"],
        **_leading_to(ledger, FAILURE if ledger.failures else END),
    )


def _explain_largest(moment: Moment) -> Iterator[Finding]:
    blocks = moment.alive()
    if blocks.is_empty():
        return
    whole = moment.live_bytes
    purpose, size = next(iter(by_purpose(blocks).items()), (None, 0))
    is_large = purpose is not None and size >= _LARGE_PART * whole
    has_advice = is_large and not moment.ledger.failures  # a failure comes with its own
    source, source_bytes, count, is_users = by_source(blocks.filter(purpose=purpose) if is_large else blocks).row(0)
    held = f"{_short(source)}, with {format_bytes(source_bytes)} in {pluralize(count, 'block')}"
    if purpose and is_large:
        sentence = (
            f"{capitalized(purpose)}: {format_bytes(size)}, or {format_percent(size, whole)} of memory at {moment}."
        )
        evidence = f"The most comes from {held}."
    else:
        sentence = f"At {moment}, the most is held by {held}."
        evidence = f"That is {format_percent(source_bytes, whole)} of {format_bytes(whole)}."
    yield Finding(
        id="largest-memory",
        finding=sentence,
        evidence=evidence,
        advice=_ADVICE[purpose] if purpose and has_advice else None,
        source=source if is_users else None,
        is_context=not has_advice,
        focus=source,
        **_leading_to(moment.ledger, FAILURE if moment.ledger.failures else "peak"),
    )


def _lack_of_history(ledger: Ledger) -> Iterator[Finding]:
    at_peak = ledger.alive(ledger.peak)
    unknown = total(at_peak.filter(pl.col("origin").is_null())["bytes"])
    if ledger.end == 0:
        sentence = "This snapshot has no history, so it shows only the moment when it was taken."
        evidence = "It cannot show the peak, or a failure."
    elif unknown >= _LARGE_PART * ledger.live_bytes(ledger.peak) > 0:
        sentence = (
            f"The history starts late: {format_percent(unknown, ledger.live_bytes(ledger.peak))} of the peak is older."
        )
        evidence = "Those blocks have no stacks. They are usually the weights and the optimizer's state."
    else:
        return
    yield Finding(
        id="no-history",
        finding=sentence,
        evidence=evidence,
        advice=_RECORD_HISTORY,
        is_context=True,
        **_leading_to(ledger, "peak"),
    )
