"""`forgehand journal`."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from forgehand.cli.options import given_flags, with_settings
from forgehand.cli.printing import show
from forgehand.core.config.settings import JOURNAL_KEY_VARIABLE, JOURNAL_VARIABLE, Settings, is_postgres, load_settings
from forgehand.core.errors import InvalidInput
from forgehand.core.escapes import for_json, on_one_line
from forgehand.core.journal.entries import Entry
from forgehand.core.times import parse_moment

if TYPE_CHECKING:
    from forgehand.core.journal.store import Search

_AT_ONCE = 200


@click.command()
@click.option("--user", metavar="LOGIN", help="Only the changes of this login, on any instance.")
@click.option("--since", metavar="TIME", help="Only those from this date or time on. With no zone it is UTC.")
@click.option("--json", "as_json", is_flag=True, help="Print them as JSON, with every value whole.")
@with_settings
def journal(user: str | None, since: str | None, as_json: bool, **flags: Any) -> None:
    """List everyone's changes, newest first. For a team's server, run it with that server's settings."""
    from forgehand.core.journal.store import Search

    search = Search()
    if user is not None:
        search = replace(search, login=user.strip().removeprefix("@"))
        if not search.login:
            raise InvalidInput("--user is empty", "Give it a login, or leave it out")
    if since is not None:
        try:
            search = replace(search, since=parse_moment(since).timestamp())
        except ValueError as error:
            raise InvalidInput(f"--since {error}") from None
    entries = _entries(load_settings(given_flags(flags), os.environ), search)
    asyncio.run(_print_json(entries) if as_json else _print_text(entries))


async def _entries(settings: Settings, search: "Search") -> AsyncIterator[Entry]:
    from forgehand.core.journal.database import location_of
    from forgehand.core.journal.store import Journal, has_journal

    if not await has_journal(settings):
        location = location_of(settings)
        where = "in that database" if is_postgres(location) else f"at {location}"
        show(f"There is no journal {where}. For a server's, run this as its user or set {JOURNAL_VARIABLE}.", err=True)
        return
    store = Journal(settings)
    sealed = 0
    with closing(store.database):
        while batch := await store.find(search, _AT_ONCE):
            for found in batch:
                if found.entry:
                    yield found.entry
                else:
                    sealed += 1
            search = replace(search, before=batch[-1].position)
    if sealed:
        show(f"{sealed} more are encrypted with a key other than this {JOURNAL_KEY_VARIABLE}, or damaged.", err=True)


async def _print_text(entries: AsyncIterator[Entry]) -> None:
    from forgehand.changes.rows import Row

    is_empty = True
    async for entry in entries:
        is_empty = False
        change = entry.change
        row = Row.of(change, entry.items)
        client = repr(row.client) if row.client else "an unnamed client"  # anyone may have chosen that name
        lines = [
            f"{row.id}  {row.time:%Y-%m-%dT%H:%M:%SZ}  {row.tool}  {change.outcome.value}",
            f"  by       {row.user or 'an unknown user'} at {change.url} through {client}",
            f"  target   {row.target}",
            f"  changed  {row.changed}",
            f"  undo     {row.undo}",
            f"  link     {row.url or '-'}",
        ]
        if change.decision:
            lines.append(f"  privacy  {change.decision}")
        show("\n".join(map(on_one_line, lines)))
    if is_empty:
        show("There are no changes to show.")


async def _print_json(entries: AsyncIterator[Entry]) -> None:
    """One array, with an entry on each line."""
    import msgspec
    from msgspec.structs import asdict

    from forgehand.changes.rows import Row

    separator = "["
    async for entry in entries:
        change = entry.change
        fields = vars(Row.of(change, entry.items))
        fields = fields | {"outcome": change.outcome, "backend": change.backend, "instance": change.url}
        fields |= {"undoes": change.undoes, "undone_by": change.undone_by, "decision": change.decision}
        fields["items"] = [asdict(item) for item in entry.items]
        show(separator + for_json(msgspec.json.encode(fields).decode()))
        separator = ","
    show("[]" if separator == "[" else "]")
