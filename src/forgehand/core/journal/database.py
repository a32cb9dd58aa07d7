"""Connections to the journal's database: an SQLite file, or PostgreSQL for replicas.

It uses the drivers directly, since importing SQLAlchemy would take longer than most writes do.
"""

import asyncio
import os
import sqlite3
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from forgehand.core.config.local_paths import expanded
from forgehand.core.config.settings import JOURNAL_VARIABLE, Settings, is_postgres
from forgehand.core.errors import InvalidInput, Unavailable, Unsupported

Result = TypeVar("Result")
Query = Callable[..., list[Any]]  # runs a statement with ? for each further argument, and returns its rows

_WAIT_SECONDS = 30
_POSTGRES_CONNECTIONS = 4
_SET_UP_LOCK = 0x666F726765  # any number that all replicas agree on


def location_of(settings: Settings) -> str:
    if settings.journal_database:
        return settings.journal_database
    if settings.oauth_database and is_postgres(settings.oauth_database):
        return settings.oauth_database
    from platformdirs import user_data_path

    return str(user_data_path("forgehand", appauthor=False) / "journal.sqlite")


class Database:
    """Runs transactions on threads of its own, each of which keeps a connection."""

    def __init__(self, location: str, set_up: Callable[[Query], None]) -> None:
        self.location = location
        self.is_shared = is_postgres(location)
        self._set_up = set_up
        self._threads = ThreadPoolExecutor(_POSTGRES_CONNECTIONS if self.is_shared else 1, "journal")
        self._connections: dict[int, Any] = {}

    async def run(self, work: Callable[[Query], Result], *, must_sync: bool = True) -> Result:
        """`work` is one transaction. It must be safe to repeat, and it finishes even if the call is cancelled.

        Without `must_sync` it outlasts a killed process, but perhaps not a power cut.
        """

        def synced(query: Query) -> Result:
            if not self.is_shared:
                query(f"PRAGMA synchronous = {'FULL' if must_sync else 'NORMAL'}")
            return work(query)

        return await asyncio.shield(asyncio.wrap_future(self._threads.submit(self._run, synced)))

    def close(self) -> None:
        self._threads.shutdown()
        for connection in self._connections.values():
            connection.close()

    def _run(self, work: Callable[[Query], Result]) -> Result:
        thread = threading.get_ident()
        errors = (OSError, _postgres_driver().Error if self.is_shared else sqlite3.Error)
        if thread in self._connections:
            try:
                return self._transaction(self._connections[thread], work)
            except errors:  # the database may have been restarted
                self._connections.pop(thread).close()
        try:
            connection = self._connect()
            self._connections[thread] = connection
            return self._transaction(connection, work)
        except errors as error:
            raise self._failure(error) from None

    def _connect(self) -> Any:
        if self.is_shared:
            url = f"postgresql://{self.location.partition('://')[2]}"
            connection = _postgres_driver().connect(
                url, connect_timeout=_WAIT_SECONDS, tcp_user_timeout=_WAIT_SECONDS * 1_000
            )
        else:
            connection = _sqlite(self.location)
        try:
            if self.is_shared:  # of two replicas that create one table at once, one would fail
                connection.execute("SELECT pg_advisory_xact_lock(%s)", [_SET_UP_LOCK])
            self._transaction(connection, self._set_up)
        except BaseException:
            connection.close()
            raise
        return connection

    def _transaction(self, connection: Any, work: Callable[[Query], Result]) -> Result:
        def query(statement: str, *values: Any) -> list[Any]:
            cursor = connection.execute(statement.replace("?", "%s") if self.is_shared else statement, values)
            rows: Sequence[Any] = cursor.fetchall() if cursor.description else []
            return list(rows)

        try:
            result = work(query)
        except BaseException:
            connection.rollback()
            raise
        connection.commit()
        return result

    def _failure(self, error: Exception) -> Unavailable:
        if self.is_shared:  # the driver's message may quote the password
            cause = f"The journal's PostgreSQL database cannot be used ({type(error).__name__})"
            return Unavailable(cause, f"Check that it is running, and check {JOURNAL_VARIABLE}")
        cause = f"The journal at {self.location} cannot be used: {getattr(error, 'strerror', None) or error}"
        return Unavailable(cause, f"Set {JOURNAL_VARIABLE} to a place that can be written, or pass --journal-days 0")


def tables(name: str, version: int, statements: str) -> Callable[[Query], None]:
    """The set-up of a stored format, whose version is in the table of that name."""

    def set_up(query: Query) -> None:
        query(f"CREATE TABLE IF NOT EXISTS {name} (version INTEGER PRIMARY KEY)")
        versions = query(f"SELECT version FROM {name}")
        if not versions:
            query(f"INSERT INTO {name} VALUES (?) ON CONFLICT DO NOTHING", version)
            for statement in statements.split(";"):
                query(statement)
        elif max(versions)[0] > version:
            next_step = f"Upgrade this one, or give it another {JOURNAL_VARIABLE}"
            raise Unsupported("The journal is from a newer forgehand", next_step)

    return set_up


def _postgres_driver() -> Any:
    try:
        import psycopg
    except ImportError:
        raise Unsupported("PostgreSQL needs its driver", "Install forgehand with its `postgres` extra") from None
    return psycopg


def _sqlite(typed: str) -> sqlite3.Connection:
    if "://" in typed:
        raise InvalidInput(f"{JOURNAL_VARIABLE} is neither a file's path nor a postgresql:// URL", "Correct it")
    path: Path = expanded(typed)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):  # SQLite gives its other files the permissions of this one
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    if path.is_file() and not path.stat().st_size:  # someone may have made it beforehand, for all to read
        with suppress(PermissionError):
            path.chmod(0o600)
    connection = sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level="IMMEDIATE", check_same_thread=False)
    with suppress(sqlite3.OperationalError):  # another process is making the same switch, for which SQLite never waits
        connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA secure_delete = ON")
    return connection
