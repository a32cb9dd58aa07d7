"""Records that expire, in SQLite or PostgreSQL. A copy of the database is of no use without the key.

Version 2 has two tables. `forgehand_schema` has one row: the `version`, and a `probe` sealed with the key. In
`forgehand_records`, `id` is the SHA-256 of a record's name, `sealed` is a nonce and its JSON under AES-GCM with the id
as associated data, `expires` is in Unix seconds, and `family` is the SHA-256 of a name that records are listed by.
"""

import asyncio
import hashlib
import json
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy.dialects import postgresql, sqlite

from forgehand.core.config.keys import own_key, require_long
from forgehand.core.config.local_paths import expanded
from forgehand.core.config.private_files import settings_folder
from forgehand.core.config.settings import DATABASE_VARIABLE, OAUTH_KEY_VARIABLE, Settings, is_postgres
from forgehand.core.errors import InvalidInput, Unavailable, Unsupported
from forgehand.server.oauth import upgrading

VERSION = 2
_NONCE_BYTES = 12
_TABLES = sql.MetaData()
_SCHEMA = sql.Table(
    "forgehand_schema",
    _TABLES,
    sql.Column("version", sql.Integer, primary_key=True, autoincrement=False),
    sql.Column("probe", sql.LargeBinary, nullable=False),
)
_RECORDS = sql.Table(
    "forgehand_records",
    _TABLES,
    sql.Column("id", sql.String(64), primary_key=True),
    sql.Column("sealed", sql.LargeBinary, nullable=False),
    sql.Column("expires", sql.Double, nullable=False, index=True),
    sql.Column("family", sql.String(64), index=True),
)

Record = dict[str, Any]


class RowId(str):
    """Stands for a record's name, which the database does not hold."""


class Store:
    def __init__(self, settings: Settings, *, may_upgrade: bool = True) -> None:
        database = database_of(settings)
        is_shared = is_postgres(database)
        key = settings.oauth_key or ("" if is_shared else own_key(OAUTH_KEY_VARIABLE))
        require_long(key, OAUTH_KEY_VARIABLE)
        self._cipher = AESGCM(hashlib.sha256(key.encode()).digest())
        self._insert = postgresql.insert if is_shared else sqlite.insert
        try:
            self._engine = _postgres(database) if is_shared else _sqlite(database)
            self._prepare(may_upgrade=may_upgrade)
        except (sql.exc.SQLAlchemyError, OSError, ValueError) as error:  # whose message may quote the password
            cause = f"The database for sign-ins cannot be opened ({type(error).__name__})"
            raise Unavailable(cause, f"Check {DATABASE_VARIABLE}") from None

    async def get(self, name: str) -> Record | None:
        id_ = id_of(name)
        query = sql.select(_RECORDS.c.sealed).where(_RECORDS.c.id == id_, _RECORDS.c.expires > time.time())
        with suppress(InvalidTag):  # it was changed, or moved from another row
            for (sealed,) in await self._run(query):
                return self._opened(id_, sealed)
        return None

    async def put(
        self, name: str, record: Record, seconds: float, *, if_absent: bool = False, family: str | None = None
    ) -> bool:
        """Whether it was stored. With `if_absent`, just one of several that try at once succeeds."""
        id_ = id_of(name)
        values = self._row(id_, record, time.time() + seconds, family)
        is_free = _RECORDS.c.expires <= time.time() if if_absent else None
        upsert = self._insert(_RECORDS).values(id=id_, **values)
        statement = upsert.on_conflict_do_update(index_elements=["id"], set_=values, where=is_free)
        return bool(await self._run(statement.returning(_RECORDS.c.id)))

    async def replace(self, name: str, record: Record) -> None:
        """Unlike `put`, it cannot bring back a record that was deleted meanwhile."""
        id_ = id_of(name)
        statement = _RECORDS.update().where(_RECORDS.c.id == id_).values(sealed=self._sealed(id_, record))
        await self._run(statement.returning(_RECORDS.c.id))

    async def members(self, family: str) -> dict[RowId, Record]:
        is_member = _RECORDS.c.family == id_of(family)
        query = sql.select(_RECORDS.c.id, _RECORDS.c.sealed).where(is_member, _RECORDS.c.expires > time.time())
        records = {}
        for id_, sealed in await self._run(query):
            with suppress(InvalidTag):
                records[RowId(id_)] = self._opened(id_, sealed)
        return records

    async def extend(self, name: str, seconds: float) -> bool:
        """Whether it is still there."""
        statement = _RECORDS.update().where(_RECORDS.c.id == id_of(name), _RECORDS.c.expires > time.time())
        return bool(await self._run(statement.values(expires=time.time() + seconds).returning(_RECORDS.c.id)))

    async def delete(self, name: str) -> bool:
        """Whether it was there."""
        return bool(await self._run(_RECORDS.delete().where(_RECORDS.c.id == id_of(name)).returning(_RECORDS.c.id)))

    async def trim(self, family: str, most: int) -> None:
        """Deletes all but the `most` records of a family that expire last."""
        members = sql.select(_RECORDS.c.id).where(_RECORDS.c.family == id_of(family))
        surplus = members.order_by(_RECORDS.c.expires.desc()).offset(most)
        await self._run(_RECORDS.delete().where(_RECORDS.c.id.in_(surplus)).returning(_RECORDS.c.id))

    async def sweep(self) -> None:
        await self._run(_RECORDS.delete().where(_RECORDS.c.expires <= time.time()).returning(_RECORDS.c.id))

    @asynccontextmanager
    async def locked(self, name: str, seconds: float) -> AsyncIterator[None]:
        """Across replicas. If its holder dies, the lock ends after `seconds`."""
        while not await self.put(f"lock {name}", {}, seconds, if_absent=True):
            await asyncio.sleep(0.05)
        try:
            yield
        finally:
            await self.delete(f"lock {name}")

    async def _run(self, statement: sql.Executable) -> list[Any]:
        def run() -> list[Any]:
            with self._engine.begin() as connection:
                return list(connection.execute(statement))

        try:
            return await asyncio.to_thread(run)
        except sql.exc.SQLAlchemyError as error:
            raise Unavailable(f"The database for sign-ins failed ({type(error).__name__})", "Try again") from None

    def _prepare(self, *, may_upgrade: bool) -> None:
        with suppress(sql.exc.DBAPIError):  # of replicas that start together, all but one find the tables made
            _TABLES.create_all(self._engine)
        _TABLES.create_all(self._engine)
        with self._engine.begin() as connection:
            # A write comes first, so that other replicas wait here, and so that SQLite's transaction has begun.
            is_old = connection.execute(_SCHEMA.update().where(_SCHEMA.c.version == 1).values(version=VERSION)).rowcount
            if connection.scalar(sql.select(sql.func.max(_SCHEMA.c.version))) not in (None, VERSION):
                raise Unsupported("The database for sign-ins is from a newer forgehand", "Upgrade this one")
            first = self._insert(_SCHEMA).values(version=VERSION, probe=self._sealed("probe", {}))
            connection.execute(first.on_conflict_do_nothing())
            try:
                self._opened("probe", connection.scalars(sql.select(_SCHEMA.c.probe)).one())
            except InvalidTag:
                next_step = f"Set {OAUTH_KEY_VARIABLE} to that key, or empty the database, which signs everyone out"
                raise InvalidInput("The database for sign-ins was made with another key", next_step) from None
            if is_old and not may_upgrade:  # the server that uses it may still be running
                raise Unsupported("The database for sign-ins is from an older forgehand", "Upgrade the server first")
            if is_old:
                self._upgrade(connection)

    def _upgrade(self, connection: sql.Connection) -> None:
        connection.execute(sql.text(f"ALTER TABLE {_RECORDS.name} ADD COLUMN family VARCHAR(64)"))
        for index in _RECORDS.indexes:
            index.create(connection, checkfirst=True)
        old = {}
        for row in connection.execute(sql.select(_RECORDS).where(_RECORDS.c.expires > time.time())).all():
            with suppress(InvalidTag):
                old[row.id] = upgrading.Row(self._opened(row.id, row.sealed), row.expires)
        for id_, new in upgrading.from_version_1(old, id_of).items():
            connection.execute(_RECORDS.delete().where(_RECORDS.c.id == id_))
            if new:
                values = self._row(id_, new.record, new.expires, new.family)
                connection.execute(_RECORDS.insert().values(id=id_, **values))

    def _row(self, id_: str, record: Record, expires: float, family: str | None) -> dict[str, Any]:
        return {"sealed": self._sealed(id_, record), "expires": expires, "family": family and id_of(family)}

    def _sealed(self, id_: str, record: Record) -> bytes:
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, json.dumps(record).encode(), id_.encode())

    def _opened(self, id_: str, sealed: bytes) -> Record:
        return dict(json.loads(self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], id_.encode())))


def id_of(name: str) -> RowId:
    if isinstance(name, RowId):
        return name
    return RowId(hashlib.sha256(name.encode(errors="replace")).hexdigest())


def database_of(settings: Settings) -> str:
    return settings.oauth_database or str(settings_folder() / "oauth.sqlite")


def _postgres(url: str) -> sql.Engine:
    try:
        return sql.create_engine(f"postgresql+psycopg://{url.partition('://')[2]}", pool_pre_ping=True)
    except ImportError:
        raise Unsupported("PostgreSQL needs its driver", "Install forgehand with its `postgres` extra") from None


def _sqlite(typed: str) -> sql.Engine:
    if "://" in typed:
        raise InvalidInput(f"{DATABASE_VARIABLE} is neither a file's path nor a postgresql:// URL", "Correct it")
    path: Path = expanded(typed)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    return sql.create_engine(sql.URL.create("sqlite", database=str(path)), connect_args={"timeout": 30})
