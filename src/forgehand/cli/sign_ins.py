"""`forgehand sign-ins`."""

import asyncio
import json
import os
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import click

from forgehand.cli.options import given_flags, with_settings
from forgehand.cli.printing import show
from forgehand.core.config.local_paths import expanded
from forgehand.core.config.settings import DATABASE_VARIABLE, Settings, is_postgres, load_settings
from forgehand.core.errors import InvalidInput, NotFound

if TYPE_CHECKING:
    from forgehand.server.oauth.sign_ins import SignIn, SignIns

ID_CHARS = 12


@click.command("sign-ins")
@click.argument("action", type=click.Choice(["list", "end"], case_sensitive=False), default="list")
@click.argument("ids", nargs=-1)
@click.option("--user", help="Only the sign-ins of this login, on any instance.")
@click.option("--json", "as_json", is_flag=True, help="Print them as JSON.")
@with_settings
def sign_ins(action: str, ids: tuple[str, ...], user: str | None, as_json: bool, **flags: Any) -> None:
    """List the sign-ins of a server with --auth oauth, or end those that IDS or --user name.

    Run it with the server's settings. An ended sign-in is refused from its next request on.
    """
    if action == "end" and not (ids or user):
        raise InvalidInput("No sign-in was named", "Pass ids from `forgehand sign-ins`, or --user LOGIN")
    rows = asyncio.run(_run(_opened(load_settings(given_flags(flags), os.environ)), action, ids, user))
    if as_json:
        show(json.dumps(rows, ensure_ascii=False))
        return
    if action == "end":
        show(f"Ended: {len(rows)}")
    show(_table(rows) if rows else "There are no sign-ins.")


def _opened(settings: Settings) -> "SignIns":
    from forgehand.server.oauth.sign_ins import SignIns
    from forgehand.server.oauth.store import Store, database_of
    from forgehand.server.oauth.vault import Vault

    database = database_of(settings)
    if not is_postgres(database) and "://" not in database and not expanded(database).exists():
        next_step = f"Run this as the server's user, or set {DATABASE_VARIABLE} as the server has it"
        raise NotFound(f"There is no database of sign-ins at {database}", next_step)
    store = Store(settings, may_upgrade=False)
    return SignIns(store, Vault(store, settings))


async def _run(known: "SignIns", action: str, ids: tuple[str, ...], user: str | None) -> list[dict[str, Any]]:
    chosen = await asyncio.gather(*map(known.identified, await known.all()))
    if ids:
        by_id = {sign_in.id[:ID_CHARS]: sign_in for sign_in in chosen}
        if unknown := [id_ for id_ in ids if id_.lower() not in by_id]:
            raise NotFound(f"There is no sign-in {unknown[0]}, so nothing was done", "`forgehand sign-ins` lists them")
        chosen = [by_id[id_] for id_ in dict.fromkeys(map(str.lower, ids))]
    if user:
        if unknown := [one.id[:ID_CHARS] for one in chosen if _may_be_of_anyone(one)]:
            show(f"It is not known whose these are, so --user leaves them out: {' '.join(unknown)}", err=True)
        chosen = [sign_in for sign_in in chosen if _is_of(sign_in, user)]
        if action == "end" and not chosen:
            raise NotFound(f"There is no sign-in of {user}", "`forgehand sign-ins` lists them")
    last_uses = await known.last_uses()
    if action == "end":
        for sign_in in chosen:
            await known.end(sign_in)
    return [_row(sign_in, last_uses.get(sign_in.id)) for sign_in in chosen]


def _is_of(sign_in: "SignIn", login: str) -> bool:
    logins = [(account.login or "").casefold() for account in sign_in.accounts.values()]
    return login.strip().removeprefix("@").casefold() in logins


def _may_be_of_anyone(sign_in: "SignIn") -> bool:
    from forgehand.signin.users import UNNAMED

    return all(account.login in (None, UNNAMED) for account in sign_in.accounts.values())


def _row(sign_in: "SignIn", last_use: float | None) -> dict[str, Any]:
    return {
        "id": sign_in.id[:ID_CHARS],
        "client": sign_in.client_name,
        "first_use": _time(sign_in.began),
        "last_use": _time(last_use),
        "accounts": {place.partition(" ")[2]: account.login for place, account in sign_in.accounts.items()},
    }


def _time(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%MZ")


def _table(rows: list[dict[str, Any]]) -> str:
    lines = [["ID", "CLIENT", "FIRST USE", "LAST USE", "ACCOUNTS"]]
    for row in rows:
        accounts = ", ".join(f"{login or '?'} at {url}" for url, login in row["accounts"].items())
        client = repr(row["client"][:40]) if row["client"] else "-"  # anyone may have chosen that name
        lines.append([row["id"], client, row["first_use"] or "-", row["last_use"] or "-", accounts])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
