"""Holds a write that would bring something private to a public place."""

import time
from collections.abc import Mapping, Sequence

from forgehand.core.config.instances import Instance
from forgehand.core.journal.entries import Action, Item, Outcome
from forgehand.core.journal.values import digest
from forgehand.core.operations import Call
from forgehand.core.privacy.credentials import credentials_in
from forgehand.core.privacy.held import Hold, WriteHeld
from forgehand.core.privacy.outgoing import free_texts
from forgehand.core.privacy.passages import probes
from forgehand.core.replies import compact_json, first_few
from forgehand.core.shares import in_thread
from forgehand.core.writes.owners import new_change

_MOST_NAMED = 3


def carries_anything(call: Call) -> bool:
    """Whether the call could expose something, so that its destination matters."""
    return call.settings.private_to_public != "allow" and bool(call.reading.copies or _texts(call))


async def require_release(call: Call, instance: Instance, destinations: Sequence[str]) -> None:
    """Raises `WriteHeld` unless the call may write to those public places.

    The gate asks this for each request. A call that writes to several places asks for all of them before the first.
    """
    destinations = [place for place in dict.fromkeys(destinations) if place not in call.released]
    if not destinations or not carries_anything(call):
        return
    texts = _texts(call)
    stores = call.shared.stores(call.settings)
    caller = call.caller.identity
    recalled = await stores.memory.recall(caller, await in_thread(probes, list(texts.values())))
    credentials = await in_thread(credentials_in, "\n".join(texts.values()), call.secrets)

    def elsewhere(sources: list[str]) -> str:
        """A place whose audience is unknown counts as both private and public, but exposes nothing to itself."""
        return first_few([source for source in sources if [source] != destinations], _MOST_NAMED)

    reasons = []
    if copied := elsewhere([copy.source for copy in call.reading.copies]):
        reasons.append(f"It copies from {copied}")
    if repeated := elsewhere(recalled.repeated):
        reasons.append(f"It repeats a passage from {repeated}")
    if credentials:
        reasons.append(f"It holds a credential ({first_few(sorted(set(credentials.values())), _MOST_NAMED)})")
    is_only_suspect = not reasons
    if texts and recalled.outsiders and (private := elsewhere(recalled.private)):
        outsiders = first_few(recalled.outsiders, _MOST_NAMED)
        reasons.append(f"It could retell {private}, which was read in the same hour as text by {outsiders}")
    if reasons:
        subject = digest(call.operation.name, instance.url, destinations, texts, call.values, call.reading.copies)
        approval = await stores.holds.take_approval(caller, subject)
        if approval is None and is_only_suspect:
            releases = [await stores.holds.release_of(caller, place) for place in destinations]
            approval = releases[0] if all(releases) else None
        if approval is None:
            change = await new_change(call, instance)
            hold = Hold(
                id=change.id,
                time=time.time(),
                caller=caller,
                subject=subject,
                tool=change.tool,
                destinations=destinations,
                reasons=reasons,
                text=_shown(call, texts, credentials),
                can_release_place=is_only_suspect,
                accounts=dict(call.caller.accounts),
                user=change.user,
                client=change.client,
            )
            change.outcome = Outcome.HELD
            change.decision = f"Held: {'. '.join(reasons)}"
            if call.settings.journal_days:
                items = [Item(Action.SENT, place, outcome=Outcome.HELD) for place in destinations]
                await stores.journal.save(change, dict(enumerate(items)))
            if call.settings.private_to_public == "ask":
                hold = await stores.holds.add(hold)
            raise WriteHeld(hold)
        call.recorder.decision = f"Released by {approval.id}, which was {approval.decided}"
    call.released.update(destinations)


def _texts(call: Call) -> dict[str, str]:
    return free_texts(call.operation.name, call.values) | call.also_written


def _shown(call: Call, texts: Mapping[str, str], credentials: Mapping[str, str]) -> str:
    """All that a person must see to decide: the other arguments, each text in full, and what is copied."""
    others = {name: value for name, value in call.arguments.items() if name not in map(call.operation.naming, texts)}
    parts = [compact_json({name: value for name, value in others.items() if isinstance(value, str | int | bool)})]
    parts += [f"{name}:\n{text}" for name, text in texts.items()]
    parts += [f"A copy from {copy.source}" for copy in call.reading.copies]
    shown = "\n\n".join(parts)
    for credential in credentials:
        shown = shown.replace(credential, "[credential]")
    return shown
