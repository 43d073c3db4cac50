"""A SQLite file, read without writing anything beside it."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import polars as pl

from proftui.errors import InputError
from proftui.parsers.io.context import LoadContext

_LOGS = ("-wal", "-journal")
_BATCH_ROWS = 50_000
_CHUNK_BYTES = 4 << 20


class Database:
    """Use it in a `with` block, which closes it and turns SQLite's complaints into an error for the user."""

    def __init__(self, context: LoadContext) -> None:
        self._context, self._rows_expected, self._rows_read = context, 0, 0
        try:
            self._connection = _connect(context)
            self._connection.text_factory = lambda text: text.decode(errors="replace")
            listed = self._connection.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
            self.tables = {str(name) for (name,) in listed}
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise self._damage(error) from None
        except OSError as error:
            remedy = "point TMPDIR at a folder with room"
            raise context.error(f"cannot unpack the database: {error.strerror}; {remedy}") from None

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._connection.close()
        if isinstance(error, sqlite3.Error | UnicodeDecodeError):
            raise self._damage(error) from None

    def _damage(self, error: Exception) -> InputError:
        cause = " ".join(str(error).split())[:120]
        return self._context.error(f"the SQLite database is damaged or cut short ({cause}); export or copy it again")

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

    def expect(self, *tables: str) -> None:
        """Check that the events of `tables` fit in memory, and measure progress against them."""
        self._rows_expected = sum(map(self.count, tables))
        self._context.expect_events(2 * self._rows_expected)  # names and links are held twice while they are joined

    def read(self, table: str, where: str = "1", sql: Mapping[str, str] = {}, **columns: str) -> pl.DataFrame:
        """Read a table, or no rows if there is none. A value of the wrong type is null.

        Each of the `columns` names its candidates in the table, parted by spaces; `sql` gives whole expressions.
        They are integers, unless ending in `_text`.
        """
        expressions = {name: self.column(table, *written.split()) for name, written in columns.items()} | {**sql}
        schema = {name: pl.Categorical if name.endswith("_text") else pl.Int64 for name in expressions}
        batches = [pl.DataFrame(schema=schema)]
        if table in self.tables:
            values = ", ".join(f"CAST({e} AS TEXT)" if schema[n] != pl.Int64 else e for n, e in expressions.items())
            cursor = self._connection.execute(f'SELECT {values} FROM "{table}" WHERE {where}')
            while rows := cursor.fetchmany(_BATCH_ROWS):
                batch = zip(schema.items(), zip(*rows, strict=True), strict=True)
                batches.append(pl.DataFrame([_series(*column, cells) for column, cells in batch]))
                self._report(len(rows))
        return pl.concat(batches, rechunk=True)

    def _report(self, rows: int) -> None:
        self._rows_read += rows
        if self._context.progress:
            size = self._context.source.size
            self._context.progress(size * self._rows_read // max(self._rows_expected, self._rows_read), size)


def _series(name: str, dtype: type[pl.DataType], cells: tuple[object, ...]) -> pl.Series:
    if dtype != pl.Int64:
        return pl.Series(name, cells, pl.String).cast(dtype)  # a million rows repeat a few long names
    try:
        return pl.Series(name, cells, pl.Int64)
    except TypeError:  # SQLite lets any column hold any value
        return pl.Series(name, [_integer(cell) for cell in cells], pl.Int64)


def _integer(cell: object) -> int | None:
    with suppress(ValueError, OverflowError):
        if isinstance(cell, int | float | str) and abs(number := int(cell)) < 1 << 63:
            return number
    return None


def _connect(context: LoadContext) -> sqlite3.Connection:
    source = context.source
    beside = {suffix: Path(os.path.realpath(source.path) + suffix) for suffix in _LOGS} if source.path else {}
    logs = {suffix: log for suffix, log in beside.items() if log.is_file() and log.stat().st_size}
    with ExitStack() as stack:
        if source.path and source.is_plain and not logs:
            path = Path(source.path)
        else:
            # The connection keeps the copy readable after its folder is gone.
            path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="proftui-"))) / "trace"
            with path.open("wb") as copy:
                copy.writelines(context.chunks(_CHUNK_BYTES))
        if logs:
            # Only a writer can take in a log's latest rows, or undo what a journal shows to be unfinished.
            for suffix, log in logs.items():
                shutil.copyfile(log, f"{path}{suffix}")
            with closing(sqlite3.connect(path)) as writer:
                writer.execute("SELECT count(*) FROM sqlite_master").fetchall()
                writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        # An immutable database needs no lock, journal or log.
        connection = sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)
        # SQLite notices missing pages itself, but reads the rest of a partial one as zeros.
        (page_bytes,) = connection.execute("PRAGMA page_size").fetchone()
        (pages,) = connection.execute("PRAGMA page_count").fetchone()
        if (missing := pages * page_bytes - path.stat().st_size) > 0:
            connection.close()
            raise sqlite3.DatabaseError(f"its last {missing:,} bytes are missing")
        return connection
