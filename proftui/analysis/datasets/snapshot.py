"""A memory snapshot as a dataset."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from proftui.analysis.core import Options, number, total
from proftui.analysis.datasets.dataset import EVERYTHING, Dataset
from proftui.analysis.findings.memory import by_purpose, by_source, explain_memory
from proftui.analysis.memory.moments import Moment, chosen_ledger, chosen_moment, on_devices
from proftui.analysis.memory.of_snapshot import ledgers_of_snapshot
from proftui.analysis.query import Query, Request, equals
from proftui.analysis.query.keys import Key
from proftui.analysis.tables import Column, Drill, Row, Table, Unit, View, label_column
from proftui.analysis.tables.overview import OTHER, Breakdown, Overview, Share
from proftui.analysis.views import alive
from proftui.analysis.views.overview import shares
from proftui.analysis.views.summary import SUMMARY, as_rows, finding_to_rows
from proftui.errors import UsageError
from proftui.formatting import format_bytes, pluralize
from proftui.parsers.snapshot.model import Snapshot

_KEYS = (*alive.BLOCK_KEYS, "dev", "at")
_TOP = 12
ALLOCATOR = View(
    "allocator",
    "devices, with their peak and final memory",
    (
        label_column("device", "Dev", Unit.ID),
        *(Column(f"{name}_bytes", unit=Unit.BYTES) for name in ("peak", "live", "reserved", "largest_free")),
        Column("failures"),
    ),
    screen=("device", "peak_bytes", "live_bytes", "reserved_bytes", "largest_free_bytes"),
    order=None,
    bar="peak_bytes",
    row_noun="device",
)


class SnapshotDataset(Dataset):
    main_table = alive.ALIVE.name

    def __init__(self, snapshot: Snapshot, options: Options) -> None:
        self.snapshot = snapshot
        self.ledgers = ledgers_of_snapshot(snapshot)
        self.options = options
        self.title = Path(snapshot.source.name).name
        self.paths = (snapshot.source.path or "-",)
        self.arguments = list(self.paths)
        events = pluralize(len(snapshot.history), "event") if len(snapshot.history) else "no history"
        self.facts = ["PyTorch memory snapshot", pluralize(len(self.ledgers), "device"), events]
        summary = replace(SUMMARY, description="what fills the memory, and why it ran out", measures={})
        self.views = {view.name: view for view in (summary, alive.ALIVE, alive.BLOCK, ALLOCATOR)}

    @property
    def warnings(self) -> list[str]:
        return list(self.snapshot.warnings)

    def unavailable_reason(self, name: str, query: Query = EVERYTHING) -> str | None:
        return None

    def resolved(self, request: Request) -> Request:
        """Check the request. A clause with no key is about the source, which is all that a row is called by."""
        if request.measure:
            raise UsageError("a snapshot has no times to measure; leave --measure out")
        parts = (tuple(replace(each, key=each.key or "src") for each in part) for part in request.query.parts)
        query = Query(tuple(parts))
        for clause in query.without(*_KEYS).clauses():
            raise UsageError(f"{clause.text}: a snapshot has no {clause.key}; its keys are {', '.join(_KEYS)}")
        return request.with_query(query)

    def moment(self, query: Query) -> Moment | None:
        ledger = chosen_ledger(self.ledgers, query)
        return chosen_moment(ledger, query) if ledger else None

    def telling_moment(self, query: Query) -> Moment | None:
        """Return the moment that the summary speaks of: a failure, if there is one."""
        ledger = chosen_ledger(self.ledgers, query)
        if ledger is None:
            return None
        return Moment(ledger, ledger.failures[-1].moment if ledger.failures else ledger.peak)

    def blocks(self, query: Query) -> pl.DataFrame:
        moment = self.moment(query)
        blocks = alive.selected_blocks(moment or Moment(self.ledgers[0], 0), query)
        return blocks if moment else blocks.clear()

    def rows(self, name: str, request: Request) -> tuple[pl.DataFrame, Sequence[str]]:
        if name == SUMMARY.name:
            moment = self.telling_moment(request.query)
            return as_rows(explain_memory(moment) if moment else []), ()
        if name == ALLOCATOR.name:
            return self._allocator(request.query), ()
        rows_of = alive.alive_rows if name == alive.ALIVE.name else alive.block_rows
        return rows_of(self.blocks(request.query)), ()

    def _allocator(self, query: Query) -> pl.DataFrame:
        free = self.snapshot.final_blocks.filter(pl.col("stack").is_null())
        rows = [
            {
                "device": ledger.number,
                "peak_bytes": ledger.live_bytes(ledger.peak),
                "live_bytes": ledger.live_bytes(ledger.end),
                "reserved_bytes": ledger.levels["reserved"][-1],
                "largest_free_bytes": int(number(free.filter(device=ledger.number)["size"].max())),
                "failures": len(ledger.failures),
            }
            for ledger in on_devices(self.ledgers, query)
        ]
        return pl.DataFrame(rows, {column.name: pl.Int64 for column in ALLOCATOR.columns})

    def note(self, table: Table) -> str | None:
        is_of_a_moment = table.view.name in (alive.ALIVE.name, alive.BLOCK.name)
        return alive.describe_moment(self.moment(table.request.query)) if is_of_a_moment else None

    def drill(self, name: str, row: Row) -> Drill | None:
        if name == SUMMARY.name:
            return replace(finding_to_rows(row), keeps=alive.BLOCK_KEYS)
        if name == ALLOCATOR.name:
            return Drill(alive.ALIVE.name, equals("dev", row["device"]), f"device {row['device']}")
        return alive.line_to_blocks(row) if name == alive.ALIVE.name else None

    def overview(self, request: Request) -> Overview:
        moment = self.telling_moment(self.resolved(request).query)
        if moment is None:
            return Overview()
        blocks = moment.alive()
        purposes = by_purpose(blocks)
        cached = max((moment.reserved_bytes or 0) - moment.live_bytes, 0)
        parts = {
            **purposes,
            OTHER if purposes else "alive": moment.live_bytes - sum(purposes.values()),
            "cached": cached,
        }
        sources = by_source(blocks).head(_TOP).select(alive.short_source(pl.col("source")), "bytes").rows()
        whole = total(blocks["bytes"]) or 1
        ranking = [Share(source, size, 100 * size / whole) for source, size in sources]
        verdict = [
            f"{format_bytes(moment.live_bytes)} alive on {moment.ledger.device} at {moment}",
            f"{format_bytes(moment.reserved_bytes or 0)} reserved",
        ]
        return Overview(
            verdict=verdict,
            split=shares("Reserved", ((name, size, None) for name, size in parts.items())),
            rankings=[Breakdown(f"Alive at {moment}", ranking, is_of_bytes=True)],
        )

    def values(self, key: Key) -> pl.Series:
        if key.name == "dev":
            return pl.Series([str(ledger.number) for ledger in self.ledgers])
        sources = self.ledgers[0].origins["source"].drop_nulls().unique()
        return sources if key.name in ("", "src") else sources.clear()
