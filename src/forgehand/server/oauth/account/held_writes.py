"""The part of the account page on which a person decides about their held writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from forgehand.core.errors import Failure
from forgehand.core.logs import log
from forgehand.core.operations.dispatch import Dispatcher
from forgehand.core.privacy.held import Decision, Hold
from forgehand.core.privacy.prompt import facts_of, lines_of
from forgehand.core.shares import in_thread
from forgehand.server.oauth.browsers import Notice
from forgehand.server.oauth.pages import Site
from forgehand.server.oauth.sign_ins import Accounts, SignIn


@dataclass(frozen=True)
class HeldWrites:
    dispatcher: Dispatcher

    async def cards(self, proved: Accounts, own: Sequence[SignIn], sites: Sequence[Site]) -> str:
        try:
            waiting = await self._waiting(proved, own)
        except Failure as failure:  # a person must still be able to sign a client out
            log.warning(str(failure))
            return '<p role="alert">Your held writes cannot be shown. This server’s log has the cause.</p>'
        cards = []
        for hold in waiting:
            if _is_proved(hold, proved):
                cards.append(await in_thread(_card, hold))
            elif missing := [site.label for site in sites if site.place in hold.accounts.keys() - proved.keys()]:
                cards.append(f'<p role="status">To see a held write, connect {escape(" and ".join(missing))}.</p>')
        if not cards:
            return ""
        about = "Each could make something private public. Text that an agent has read may have steered it."
        return f'<h2>Held writes</h2><p class="muted">{about}</p>{"".join(dict.fromkeys(cards))}'

    async def decide(self, proved: Accounts, own: Sequence[SignIn], pressed: str) -> Notice:
        stores = self.dispatcher.shared.stores(self.dispatcher.settings)
        for hold in await self._waiting(proved, own):
            decision = next((choice for choice in hold.choices if _value(hold, choice) == pressed), None)
            if decision and _is_proved(hold, proved) and await stores.decide(hold, decision, "on the account page"):
                return Notice(decision.confirmation, is_problem=False)
        return Notice("Nothing was decided: that write no longer waits, or is not among yours.")

    async def _waiting(self, proved: Accounts, own: Sequence[SignIn]) -> list[Hold]:
        """Without those of another person who shares one of the accounts."""
        settings = self.dispatcher.settings
        if settings.private_to_public != "ask" or settings.access == "read":
            return []
        holds = await self.dispatcher.shared.stores(settings).holds.waiting({sign_in.identity for sign_in in own})
        return [hold for hold in holds if not _differs(hold, proved)]


def _differs(hold: Hold, proved: Accounts) -> bool:
    return any(proved[place].person != person for place, person in hold.accounts.items() if place in proved)


def _is_proved(hold: Hold, proved: Accounts) -> bool:
    """Its text may come from any instance that its client could read, so one of those accounts is not enough."""
    return bool(hold.accounts) and hold.accounts.keys() <= proved.keys()


def _value(hold: Hold, decision: Decision) -> str:
    return f"{hold.id} {decision.name}"


def _card(hold: Hold) -> str:
    heading = f"held{hold.id}"
    facts = "".join(f"<dt>{label}</dt><dd><bdi>{escape(value)}</bdi></dd>" for label, value in facts_of(hold))
    text = escape("\n".join(lines_of(hold)))
    buttons = " ".join(
        f'<button name="held" value="{_value(hold, choice)}" aria-describedby="{heading}">{choice.label}</button>'
        for choice in hold.choices
    )
    return (
        f'<section aria-labelledby="{heading}"><h3 id="{heading}">Write {hold.id}</h3>'
        f"<dl>{facts}</dl><pre>{text}</pre>{buttons}</section>"
    )
