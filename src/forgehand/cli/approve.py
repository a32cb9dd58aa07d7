"""`forgehand approve`."""

import asyncio
import os
import sys
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from forgehand.cli.options import given_flags, with_settings
from forgehand.cli.printing import show
from forgehand.core.config.settings import JOURNAL_KEY_VARIABLE, JOURNAL_VARIABLE, is_postgres, load_settings
from forgehand.core.errors import Forbidden, NotFound
from forgehand.core.privacy.held import Decision, Hold
from forgehand.core.shares import ALONE

if TYPE_CHECKING:
    from forgehand.core.privacy.stores import Stores

_WORDS = {Decision.ONCE: "approve", Decision.FOR_THE_HOUR: "hour", Decision.DECLINED: "decline"}
_ELSEWHERE = f"For a server's writes, run this as its user, or set {JOURNAL_VARIABLE} as it has it"


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@with_settings
def approve(ids: tuple[str, ...], **flags: Any) -> None:
    """Show each held write, and ask whether it may be made. It works only at a terminal.

    For a team's server, run it with that server's settings. A member's write is shown only if you give its ID.
    """
    from forgehand.core.journal.database import location_of
    from forgehand.core.journal.store import has_journal
    from forgehand.core.privacy.stores import Stores

    if not (os.isatty(0) and os.isatty(1)):
        raise Forbidden("Only a person at a terminal can release a held write", "Run this yourself, with no pipe")
    settings = load_settings(given_flags(flags), os.environ)
    if not is_postgres(location_of(settings)) and not asyncio.run(has_journal(settings)):
        show(f"No write waits: there is no journal at {location_of(settings)}. {_ELSEWHERE}.")
        return
    with closing(Stores(settings)) as stores:
        for hold in _chosen(stores, [id_.strip().lower() for id_ in ids]):
            decision = _asked(hold)
            if decision is None:
                show("It still waits.\n")
            elif asyncio.run(stores.decide(hold, decision, "at a terminal")):
                show(f"{decision.confirmation}\n")
            else:
                show("Nothing was decided: it has expired, or was decided elsewhere.\n")


def _chosen(stores: "Stores", ids: list[str]) -> list[Hold]:
    """With no ids, it lists all, but a member's text is not put before the operator unasked."""
    from forgehand.core.privacy.prompt import visible

    count = asyncio.run(stores.holds.count_waiting())
    waiting = {hold.id: hold for hold in asyncio.run(stores.holds.waiting())}
    if count > len(waiting):
        show(f"Encrypted with a key other than this {JOURNAL_KEY_VARIABLE}: {count - len(waiting)}", err=True)
    if unknown := [id_ for id_ in ids if id_ not in waiting]:
        raise NotFound(f"No write {unknown[0][:40]!r} waits. It may have expired or been decided", _ELSEWHERE)
    if ids:
        return [waiting[id_] for id_ in dict.fromkeys(ids)]
    show(f"Writes that wait: {len(waiting)}")
    for hold in waiting.values():
        show(visible(f"  {hold.id}  {hold.user or 'an unknown user'}  {hold.tool}  {', '.join(hold.destinations)}"))
    own = [hold for hold in waiting.values() if hold.caller == ALONE]
    if len(own) < len(waiting):
        show("To decide for a member of the team who asks you to, run `forgehand approve ID`.")
    return own


def _asked(hold: Hold) -> Decision | None:
    from forgehand.core.privacy.prompt import TITLE, in_columns

    columns = os.get_terminal_size(1).columns or 80
    rows = in_columns(hold, columns)
    show("\n".join(["", TITLE, *rows]))
    show(f"End of write {hold.id}. It has {len(rows):,} lines: read them all, from `To:` on.")
    choices = {_WORDS[choice]: choice for choice in hold.choices}
    for word, choice in choices.items():
        show(f"  {word:8} {choice.label}")
    while True:
        _drop_typed_ahead()
        typed = click.prompt("Type one of these, or only Enter to leave it", default="", show_default=False)
        word = typed.strip().lower()
        if not word or word in choices:
            return choices.get(word)


def _drop_typed_ahead() -> None:
    """What was typed or pasted before a write was shown is no answer to it."""
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        termios.tcflush(0, termios.TCIFLUSH)
