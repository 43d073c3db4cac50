"""A SQLite file, read without writing anything beside it."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from weakref import WeakKeyDictionary

import polars as pl

from proftui.parsers.probe import Probe
from proftui.parsers.reading import Reading
from proftui.parsers.source import Source

Selection = Mapping[str, tuple[str, type[pl.DataType]]]
"""For each column of a frame, its SQL expression and its type."""

MAGIC = b"SQLite format 3\0"
_BATCH_ROWS = 50_000
_CHUNK_BYTES = 4 << 20
_MAX_PID = (1 << 30) - 1


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.text_factory = lambda text: text.decode(errors="replace")
        listed = connection.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
        self.tables = {str(name) for (name,) in listed}
        self._reading: Reading | None = None
        self._rows_expected = self._rows_read = 0

    def columns(self, table: str) -> set[str]:
        """Empty if there is no such table."""
        return {name for (name,) in self._connection.execute("SELECT name FROM pragma_table_info(?)", [table])}

    def column(self, table: str, *names: str) -> str:
        """SQL for the first of `names` that is not null. Versions differ in which columns they have."""
        known = self.columns(table)
        present = [f'"{name}"' for name in names if name in known]
        return f"coalesce({', '.join(present)})" if len(present) > 1 else present[0] if present else "NULL"

    def count(self, table: str) -> int:
        if table not in self.tables:
            return 0
        return int(self._connection.execute(f'SELECT count(*) FROM "{table}"').fetchone()[0])

    def expect(self, reading: Reading, *tables: str) -> None:
        """Check that the events of `tables` fit in memory, and measure progress against them."""
        self._reading, self._rows_expected = reading, sum(map(self.count, tables))
        reading.expect_events(2 * self._rows_expected)  # names and links are held twice while they are joined

    def read(self, table: str, selection: Selection, where: str = "1") -> pl.DataFrame:
        """No rows if there is no such table. A value of the wrong type is null."""
        schema = {name: dtype for name, (_, dtype) in selection.items()}
        batches = [pl.DataFrame(schema=schema)]
        if table in self.tables:
            values = ", ".join(
                sql if dtype == pl.Int64 else f"CAST({sql} AS TEXT)" for sql, dtype in selection.values()
            )
            cursor = self._connection.execute(f'SELECT {values} FROM "{table}" WHERE {where}')
            while rows := cursor.fetchmany(_BATCH_ROWS):
                columns = zip(schema.items(), zip(*rows, strict=True), strict=True)
                batches.append(pl.DataFrame([_series(*column, cells) for column, cells in columns]))
                self._report(len(rows))
        return pl.concat(batches, rechunk=True)

    def _report(self, rows: int) -> None:
        self._rows_read += rows
        if self._reading and self._reading.progress:
            size = self._reading.source.size
            self._reading.progress(size * self._rows_read // max(self._rows_expected, self._rows_read), size)

    def close(self) -> None:
        self._connection.close()


def _series(name: str, dtype: type[pl.DataType], cells: tuple[object, ...]) -> pl.Series:
    if dtype != pl.Int64:
        return pl.Series(name, cells, pl.String).cast(dtype)
    try:
        return pl.Series(name, cells, pl.Int64)
    except TypeError:  # SQLite lets any column hold any value
        return pl.Series(name, [_integer(cell) for cell in cells], pl.Int64)


def _integer(cell: object) -> int | None:
    with suppress(ValueError, OverflowError):
        if isinstance(cell, int | float | str) and abs(number := int(cell)) < 1 << 63:
            return number
    return None


def within_process(correlation: pl.Expr, pid: pl.Expr) -> pl.Expr:
    """Each process counts its correlations from 1; this makes them distinct. Zero stays none."""
    return pl.when(correlation != 0).then((pid.fill_null(0) & _MAX_PID) * (1 << 32) + correlation)


# Several formats ask about one file, and a compressed one should be unpacked once.
_opened: WeakKeyDictionary[Source, Database | str] = WeakKeyDictionary()


def tables_of(probe: Probe) -> set[str]:
    """Empty unless the file is a database that opens."""
    if not probe.head.startswith(MAGIC):
        return set()
    source = probe.reading.source
    if source not in _opened:
        try:
            _opened[source] = _open(probe.reading)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            _opened[source] = _damage(error)
        except OSError as error:
            _opened[source] = f"cannot unpack the database: {error.strerror}; point TMPDIR at a folder with room"
    found = _opened[source]
    return set() if isinstance(found, str) else found.tables


@contextmanager
def open_database(probe: Probe) -> Iterator[Database]:
    """SQLite's complaints become a refusal."""
    tables_of(probe)
    database = _opened.pop(probe.reading.source)
    if isinstance(database, str):
        raise probe.reading.refusal(database)
    try:
        yield database
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise probe.reading.refusal(_damage(error)) from None
    finally:
        database.close()


def _damage(error: Exception) -> str:
    cause = " ".join(str(error).split())[:120]
    return f"the SQLite database is damaged or cut short ({cause}); export or copy it again"


def _open(reading: Reading) -> Database:
    source = reading.source
    log = f"{os.path.realpath(source.path)}-wal" if source.path else None
    has_log = log is not None and os.path.isfile(log) and os.path.getsize(log) > 0
    with ExitStack() as stack:
        if source.path and source.is_plain and not has_log:
            path = Path(source.path)
        else:
            # The connection keeps the copy readable after its folder is gone.
            path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="proftui-"))) / "trace"
            with path.open("wb") as copy:
                copy.writelines(reading.chunks(_CHUNK_BYTES))
            if log and has_log:  # the latest rows are there, and only a writer can take them in
                shutil.copyfile(log, f"{path}-wal")
                with closing(sqlite3.connect(path)) as writer:
                    writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        # An immutable database needs no lock, journal or log.
        connection = sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)
        try:
            return Database(connection)
        except BaseException:
            connection.close()
            raise
