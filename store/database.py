"""Connections and transactions."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Connection, Table, create_engine, event
from sqlalchemy.dialects import postgresql, sqlite

from ..core.errors import BadInput

T = TypeVar("T")
_WRITE_LOCK = 0x536B696C
_PARAMETERS_PER_QUERY = 500


class Database:
    """Writers take turns, on every backend.

    So a transaction that checks the registry's state and then records a decision cannot be overtaken,
    and the log has one order. Readers never wait.
    """

    def __init__(self, url: str) -> None:
        self.engine = create_engine(url, isolation_level="AUTOCOMMIT", pool_size=16, max_overflow=32)
        self._turn = threading.Lock()
        if self.engine.dialect.name == "sqlite":
            event.listen(self.engine, "connect", _configure_sqlite)

    def read(self) -> Connection:
        """A connection to use in a `with` block. Each statement sees what was committed before it."""
        return self.engine.connect()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._turn, self.engine.connect() as connection:
            is_sqlite = connection.dialect.name == "sqlite"
            connection.exec_driver_sql("BEGIN IMMEDIATE" if is_sqlite else "BEGIN")
            try:
                if not is_sqlite:
                    connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})")
                yield connection
                connection.exec_driver_sql("COMMIT")
            except BaseException:
                connection.invalidate()  # closing rolls back, also where a ROLLBACK would itself fail
                raise

    def migrate(self) -> None:
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        config = Config()
        config.set_main_option("script_location", str(Path(__file__).parent / "migrations").replace("%", "%%"))
        with self.write() as connection:
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except CommandError:
                raise BadInput("This database was written by a newer Skillbound; upgrade before opening it.") from None

    def close(self) -> None:
        self.engine.dispose()


def _configure_sqlite(connection: Any, _: object) -> None:
    for setting in ("busy_timeout=30000", "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {setting}")


def upsert(connection: Connection, table: Table, **values: Any) -> None:
    """Inserts a row, or overwrites the given columns of the row with the same primary key."""
    insert = (sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert)(table).values(values)
    connection.execute(insert.on_conflict_do_update(index_elements=table.primary_key.columns, set_=values))


def batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Slices short enough for an `IN` list."""
    for start in range(0, len(items), _PARAMETERS_PER_QUERY):
        yield items[start : start + _PARAMETERS_PER_QUERY]
