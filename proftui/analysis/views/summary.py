"""Findings, ranked by the time at stake."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from proftui.analysis.activity import busy_times
from proftui.analysis.findings import blocking, device, host, idle, loading
from proftui.analysis.findings.finding import Finding, as_rows
from proftui.analysis.numbers import number, say_share, total
from proftui.analysis.profile import Profile
from proftui.analysis.request import Request
from proftui.analysis.selection import Selection
from proftui.analysis.statistics import statistics
from proftui.analysis.view import Drill, S, View

_HOST_CHECKS = (host.misplaced_nodes, host.uneven_runs, loading.slow_loading)
_WORK_CHECKS = (device.pageable_copies, device.fp32_matrix_work, device.work_without_operator)
_TIMELINE_CHECKS = (idle.waiting, blocking.drained_queue, device.exposed_communication, device.exposed_copies)


def _findings(profile: Profile, request: Request) -> list[Finding]:
    selection = Selection(profile, request)
    checks = [*_HOST_CHECKS]
    if profile.has_work:
        checks += _WORK_CHECKS
    found = [finding for check in checks for finding in check(selection)]
    if profile.has_work and profile.is_timed:
        found += idle.hardly_used(selection)
        devices = len(busy_times(selection))
        remark = f" Times are summed over {devices} GPUs, and the stake is for each." * (devices > 1)
        summed = (finding for check in _TIMELINE_CHECKS for finding in check(selection))
        found += (replace(finding, evidence=finding.evidence + remark) for finding in summed)
    return sorted(found, key=lambda finding: -(finding.stake_ns or 0)) or [_healthy(selection)]


def _healthy(selection: Selection) -> Finding:
    profile, facts = selection.profile, []
    table = statistics(selection, "type").sort("percent", maintain_order=True)
    if table.is_empty():
        return Finding("Nothing matches the query.", "No event is selected, so nothing was checked.", None, "type")
    if profile.has_work and profile.is_timed:
        devices = busy_times(selection.scope)
        facts.append(f"The GPU is busy {say_share(total(devices['busy_ns']), total(devices['span_ns']))} of the time.")
    name, share = profile.ops["op_type"][table["op"][-1]], number(table["percent"][-1])
    measure = "device" if profile.only_kernels else selection.measure
    facts.append(f"The largest item is {name}, with {say_share(share, 100)} of {measure} time.")
    if not profile.is_timed:
        facts.append("A file of totals cannot show idle time.")
    elif not profile.has_device_time:
        facts.append("Only the host's times were recorded.")
    view = "kernel" if profile.only_kernels and profile.has_work else "type"
    if profile.trace.notices:
        verdict = "No problem found, but mind the warnings."
    elif selection.scope is not selection:
        verdict = "No problem found in what the query selects."
    elif profile.hides_gpu_work and not profile.has_device_time:
        advice = profile.lacking("work", "Its operators launch GPU work, so their times may be only those of launches")
        return Finding(
            "No problem found on the host, but the GPU was not recorded.",
            " ".join(facts),
            None,
            view,
            advice=f"{advice}.",
        )
    elif not profile.is_timed:
        verdict = "No problem found in these totals."
    else:
        verdict = "No problem found: this trace looks healthy."
    return Finding(verdict, " ".join(facts), None, view)


def summary_view(about: str, find: Callable[[S, Request], Iterable[Finding]]) -> View[S]:
    """The first screen of any subject: its findings in the order given, each leading to its rows."""
    return View(
        "summary",
        about,
        lambda source, request: as_rows(find(source, request)),
        screen=("finding", "stake_us", "evidence"),
        order=None,
        drill=lambda _, row: Drill(row["view"], row["query"], "finding", measure=row["_measure"]),
        uses_measure=True,
    )


SUMMARY = summary_view("what this trace is, where its time went, and why", _findings)
