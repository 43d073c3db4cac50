"""The status line: the way here, and what the rows add up to."""

from collections.abc import Sequence

from proftui.analysis.numbers import say_bytes, say_count, say_share, say_time
from proftui.analysis.query import SCOPE_KEYS
from proftui.analysis.views.tree import weight_column
from proftui.export.display import safe, shorten
from proftui.tui.paint import (
    BOLD,
    DIM,
    Line,
    apart,
    familiar,
    length,
    line,
)
from proftui.tui.place import TIMELINE, Place


def status(places: Sequence[Place], width: int) -> Line:
    place = places[-1]
    position = (
        line((f"  row {place.cursor + 1:,}/{len(place.sheet):,} ", DIM))
        if place.sheet and place.view != TIMELINE
        else []
    )
    figures = line(_event(place) if place.view == TIMELINE else _selection(place))
    # The position's width must not move the rest, or every cursor move would repaint it all.
    room = width - length(figures) - 4 - (2 * len(f"{len(place.sheet):,}") + 8 if place.sheet else 0)
    crumbs = [places[0].view, *(other.label for other in places[1:])]
    each = max(room // len(crumbs), 14)
    crumbs = [
        *(shorten(safe(crumb), each) for crumb in crumbs[:-1]),
        shorten(safe(crumbs[-1]), max(each, room // 2)),
    ]
    while len(" › ".join(crumbs)) > room and len(crumbs) > 2:
        crumbs[:2] = ["…"]
    trail = shorten(" › ".join(crumbs), max(room, 12))
    return apart(line(" ", (trail, BOLD), "   ", figures), position, width)


def _selection(place: Place) -> str:
    if place.sheet is None or place.view == "summary":
        return ""
    totals, measure = place.sheet.totals, place.sheet.table.request.measure
    if place.view == "tree" and place.shows_flame and (row := place.row):
        time = say_time(1000 * (row[weight_column(measure)] or 0))
        return f"{shorten(safe(familiar(row['name'])), 36)}  {time} ({say_share(row['percent'] or 0, 100)})"
    if "base_us" in totals:
        before, after = (say_time(1000 * totals[side]) for side in ("base_us", "new_us"))
        change = f" ({100 * totals['delta_us'] / totals['base_us']:+.1f}%)" if totals["base_us"] else ""
        legend = "; same: within noise" * (place.sheet.table.column("status") == "same").any()
        return f"{before} → {after}{change}{'' if place.sheet.table.notes else ' a run'}{legend}"
    words = [say_count(int(totals["count"]), "call")] if "count" in totals and place.view != "memory" else []
    if place.view in ("run", "gap", "step"):  # a row each
        words = [say_count(len(place.sheet), "call" if place.view == "step" else place.view)]
    if "allocated_bytes" in totals:
        words.append(f"{say_bytes(totals['allocated_bytes'])} allocated")
    column = "total_us" if "total_us" in totals else "device_us" if measure == "device" else "self_us"
    if column in totals:
        words.append(say_time(1000 * totals[column]) + " self" * (column == "self_us" and measure == "total"))
    if "percent" in totals and words and (measure != "total" or column == "total_us"):
        whole = "scope" if place.query.only(*SCOPE_KEYS) else "all"
        words[-1] += f" ({say_share(round(totals['percent'], 6), 100)} of {whole})"
    return ", ".join(words)


def _event(place: Place) -> str:
    if not place.viewport or not (mark := place.viewport.mark):
        return ""
    return f"{shorten(safe(mark.name), 30)}  {say_time(mark.end_ns - mark.start_ns)} at {mark.start_ns / 1e6:,.3f} ms"
