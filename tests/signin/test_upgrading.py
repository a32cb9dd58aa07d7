"""A database of version 1, written here as that release wrote it, still signs its users in."""

import hashlib
import json
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pytest
import sqlalchemy as sql
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from forgehand.core.config.settings import load_settings
from forgehand.sandbox.gitea import free_port
from forgehand.server.oauth.store import Store
from forgehand.signin.grants import OAuth
from tests.signin.browsers import Forms
from tests.signin.clients import RETURN, HandClient, forge_application, query_of
from tests.support.serving import running_replica

KEY = "k" * 32


def write_version_1(url, records):
    def sealed(id_, record):
        nonce = secrets.token_bytes(12)
        cipher = AESGCM(hashlib.sha256(KEY.encode()).digest())
        return nonce + cipher.encrypt(nonce, json.dumps(record).encode(), id_.encode())

    tables = sql.MetaData()
    version = sql.Column("version", sql.Integer, primary_key=True, autoincrement=False)
    schema = sql.Table("forgehand_schema", tables, version, sql.Column("probe", sql.LargeBinary, nullable=False))
    rows = sql.Table(
        "forgehand_records",
        tables,
        sql.Column("id", sql.String(64), primary_key=True),
        sql.Column("sealed", sql.LargeBinary, nullable=False),
        sql.Column("expires", sql.Double, nullable=False, index=True),
    )
    with sql.create_engine(url, poolclass=sql.NullPool).begin() as connection:
        tables.create_all(connection)
        connection.execute(schema.insert().values(version=1, probe=sealed("probe", {})))
        for name, record in records.items():
            id_ = hashlib.sha256(name.encode()).hexdigest()
            connection.execute(rows.insert().values(id=id_, sealed=sealed(id_, record), expires=time.time() + 3600))


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
async def test_sign_ins_of_version_1_work_and_can_be_ended(gitea, tmp_path, request, kind):
    database = request.getfixturevalue("postgres") if kind == "postgres" else str(tmp_path / "oauth.sqlite")
    user, port = gitea.add_user(f"earlier-{kind}"), free_port()
    server, place = f"http://127.0.0.1:{port}", f"forgejo {gitea.url}"
    callback = f"{server}/callback/forgejo.default"
    environment = {"FORGEJO_URL": gitea.url, "FORGEHAND_OAUTH_DATABASE": database, "FORGEHAND_OAUTH_KEY": KEY}
    environment |= forge_application(gitea, callback)
    settings = load_settings({}, environment)
    oauth, verifier = OAuth(settings.instances[0]), "v" * 50
    back = Forms(server).open(await oauth.address(callback, "s", verifier)).agree_on_forge(user).location
    shared = f"grant {place} {user.api('GET', '/user')['id']}"
    records = {shared: asdict(await oauth.exchange(callback, query_of(back)["code"], verifier))}
    records["pasted x"] = {"access": user.token, "refresh": None, "renew_at": None, "scopes": None}
    for name, grant in (("agreed", shared), ("pasted", "pasted x")):
        facts = {
            "client_id": name,
            "client_name": name,
            "redirect_uris": [RETURN],
            "token_endpoint_auth_method": "none",
        }
        records[f"client {name}"] = facts | {"grant_types": ["authorization_code", "refresh_token"]}
        sign_in = {"client": name, "resource": f"{server}/mcp", "grants": {place: grant}, "scopes": []}
        records[f"sign-in {name}"] = sign_in
        for token in (f"access {name}", f"refresh {name}", f"refresh spent-{name}"):
            records[token] = {"sign_in": name}
        records[f"used spent-{name}"] = {}
    url = database.replace("postgresql:", "postgresql+psycopg:") if kind == "postgres" else f"sqlite:///{database}"
    write_version_1(url, records)

    with pytest.raises(Exception, match="another key"):  # which must leave it as it was
        Store(load_settings({}, environment | {"FORGEHAND_OAUTH_KEY": "x" * 32}))
    with pytest.raises(Exception, match="Upgrade the server first"):
        Store(settings, may_upgrade=False)
    with ThreadPoolExecutor() as threads:  # as replicas that start together
        list(threads.map(Store, [settings] * 3))
    with running_replica(tmp_path, environment, "--auth", "oauth", "--port", str(port)):
        agreed, pasted = HandClient(server), HandClient(server)
        for name, client in (("agreed", agreed), ("pasted", pasted)):
            client.id, client.tokens = name, {"access_token": name, "refresh_token": name}
        page = Forms(RETURN).open(f"{server}/account").press("[name=connect]").agree_on_forge(user)
        assert page.answer.text.count("Not recorded") == 2
        for client in (agreed, pasted):
            assert client.login() == user.login
            assert "access_token" in client.refresh() and client.login() == user.login
        assert (pasted.refresh("spent-pasted")["error"], pasted.login()) == ("invalid_grant", 401)
        page.open(f"{server}/account").press("[name=end]")
        assert agreed.login() == 401
