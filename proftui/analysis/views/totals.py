"""Words for what a table's rows add up to."""

from proftui.analysis.query.keys import SCOPE_KEYS
from proftui.analysis.tables import Table
from proftui.formatting import format_duration, format_percent, pluralize


def describe_sums(table: Table) -> str:
    """Write "120 calls, 35.2 ms (64% of all)", from the first time on the screen that adds up."""
    view = table.view
    totals = table.totals
    measure = table.request.measure
    words = []
    if view.row_noun:
        words.append(pluralize(len(table), view.row_noun))
    elif "count" in totals:
        words.append(pluralize(int(totals["count"]), "call"))

    times = [name for name in view.by_importance(measure) if name in totals and view.column(name).is_time]
    # Total times overlap, so where they are the measure, self time is what adds up.
    stands_in = bool(view.measures) and measure == "total" and times[:1] != ["total_us"]
    if times:
        time = format_duration(1000 * totals[times[0]])
        words.append(f"{time} self" if stands_in else time)
    if words and "percent" in totals and not stands_in:
        whole = "scope" if table.request.query.only(*SCOPE_KEYS) else "all"
        words[-1] += f" ({format_percent(round(totals['percent'], 6), 100)} of {whole})"
    return ", ".join(words)
