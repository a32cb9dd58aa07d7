"""Holds a write that would bring something private to a public place."""

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from forgehand.core.config.instances import BACKENDS, Instance
from forgehand.core.encoding import is_binary
from forgehand.core.errors import Failure
from forgehand.core.journal.entries import Action, Item, Outcome
from forgehand.core.journal.values import digest
from forgehand.core.operations import Call
from forgehand.core.operations.call import Target
from forgehand.core.parallel import gather_limited
from forgehand.core.privacy.credentials import OWN, credentials_in
from forgehand.core.privacy.held import Hold, WriteHeld
from forgehand.core.privacy.outgoing import all_values, put_together
from forgehand.core.privacy.passages import fingerprints, probes
from forgehand.core.replies import first_few
from forgehand.core.shares import in_thread
from forgehand.core.writes.owners import new_change

_MOST_NAMED = 3
_GAPS = "It cannot be checked, since some of what was read is lost or encrypted with another key"


@dataclass(frozen=True)
class _Verdict:
    findings: list[str]
    suspicions: list[str]  # these come from what the caller has read, whatever the text is
    credentials: Sequence[str]

    @property
    def reasons(self) -> list[str]:
        return self.findings + self.suspicions


def carries_anything(call: Call) -> bool:
    """Whether the call could expose something, so that its destination matters."""
    if call.settings.private_to_public == "allow":
        return False
    return bool(call.reading.copies or call.outgoing.copied or call.outgoing.restored or call.free_texts())


async def foresee(call: Call, targets: Iterable[Target]) -> None:
    """For a dry run, whose reply then says whether the write would be held."""
    if carries_anything(call):
        targets = list(targets)
        places = await gather_limited(lambda target: call.sites[target.instance].public_destination(target), targets)
        if any(places):
            await require_release(call, targets[0].instance, [place for place in places if place])


async def require_release(call: Call, instance: Instance, destinations: Sequence[str]) -> None:
    """Raises `WriteHeld` unless the call may write to those public places. A dry run only notes that it would.

    The gate asks this for each request. A call that writes to several places asks for all of them before the first.
    """
    outgoing = call.outgoing
    if not destinations or not carries_anything(call):
        return
    async with outgoing.turn:
        if outgoing.hold:
            raise WriteHeld(outgoing.hold)
        carried = (dict(call.also_written), list(call.reading.copies), len(outgoing.copied))
        if carried != outgoing.cleared_for:
            call.released.clear()
        if places := sorted(set(destinations) - call.released):
            try:
                await _release(call, instance, places)
            except Failure as failure:
                failure.cause = f"A write to a public place cannot be checked, so it was not sent. {failure.cause}"
                failure.next_step += ". Only --private-to-public allow does without the journal's database"
                raise
            call.released.update(places)
            outgoing.cleared_for = carried


async def _release(call: Call, instance: Instance, places: list[str]) -> None:
    verdict = await _judged(call, places)
    if not verdict.reasons:
        return None
    holds = call.shared.stores(call.settings).holds
    caller = call.caller.identity
    may_ask = call.settings.private_to_public == "ask"
    if may_ask and not verdict.findings:
        releases = [await holds.release_of(caller, place) for place in places]
        if releases[0] and all(releases):
            return _note_release(call, releases[0])
    if call.recorder.is_dry_run:
        call.outgoing.foreseen = f"It would go to a public place, {', '.join(places)}. {'. '.join(verdict.reasons)}"
        return None
    subject = _subject(call, instance, places)
    if any(approval.subject == subject for approval in call.outgoing.approvals):
        return None
    if may_ask and (approval := await holds.take_approval(caller, subject)):
        call.outgoing.approvals.append(approval)
        return _note_release(call, approval)
    call.outgoing.hold = await _hold(call, instance, places, subject, verdict)
    raise WriteHeld(call.outgoing.hold)


def _note_release(call: Call, approval: Hold) -> None:
    call.recorder.decision = f"Released by {approval.id}, which was {approval.decided}"


def _subject(call: Call, instance: Instance, places: Sequence[str]) -> str:
    """The same for each repeat of the call, in any process."""
    written = json.dumps([call.arguments, call.also_written, call.outgoing.restored], sort_keys=True, default=str)
    copies = sorted((copy.source, copy.digest) for copy in call.reading.copies)
    copied = sorted(map(digest, call.outgoing.copied))
    return digest(call.operation.name, instance.url, places, written, copies, copied, call.recorder.undoes)


async def _judged(call: Call, places: Sequence[str]) -> _Verdict:
    def elsewhere(sources: Iterable[str]) -> str:
        """A place whose audience is unknown counts as both private and public, but exposes nothing to itself."""
        return first_few([source for source in dict.fromkeys(sources) if [source] != places], _MOST_NAMED)

    memory = call.shared.stores(call.settings).memory
    worded = call.free_texts()
    texts = put_together(worded | call.outgoing.restored)
    recalled = await memory.recall(call.caller.identity)
    findings = []
    if copied := elsewhere(copy.source for copy in call.reading.copies):
        findings.append(f"It copies from {copied}")
    if recalled.rows:
        matches = await memory.only_in_private(call.caller.identity, recalled, await in_thread(probes, texts))
        already_there = await in_thread(fingerprints, _as_texts(call.outgoing.edited)) if matches else set()
        if repeated := elsewhere(sorted(source for match, source in matches.items() if match not in already_there)):
            findings.append(f"It repeats a passage from {repeated}")
    credentials = await _credentials(call, texts + _as_texts(call.outgoing.copied))
    if credentials:
        findings.append(f"It holds a credential ({first_few(sorted(set(credentials.values())), _MOST_NAMED)})")
    suspicions = []
    if worded and recalled.outsiders and (private := elsewhere(recalled.private)):
        outsiders = first_few(recalled.outsiders, _MOST_NAMED)
        suspicions.append(f"It could retell {private}, which was read in the same hour as text by {outsiders}")
    if worded and recalled.has_gaps:
        suspicions.append(_GAPS)
    return _Verdict(findings, suspicions, list(credentials))


async def _credentials(call: Call, texts: Sequence[str]) -> dict[str, str]:
    """Without those of other people that are public already."""
    found = await in_thread(credentials_in, "\n\0".join(texts), await _own_secrets(call))
    edited = _as_texts(call.outgoing.edited)

    def candidates() -> dict[str, set[int]]:
        there = {known for text in edited for known in credentials_in(text, ())} if found else set()
        return {secret: fingerprints([secret]) for secret, kind in found.items() if kind == OWN or secret not in there}

    marks = await in_thread(candidates)
    if not marks:
        return {}
    memory = call.shared.stores(call.settings).memory
    public = await memory.in_public(call.caller.identity, set().union(*marks.values()))
    return {secret: found[secret] for secret, own in marks.items() if found[secret] == OWN or not own or own - public}


async def _own_secrets(call: Call) -> list[str]:
    settings = call.settings
    if call.operation.backend and any(instance.login for instance in settings.instances):
        await call.sign_in(*(backend for backend in BACKENDS.values() if backend is not call.operation.backend))
    secrets = [settings.http_key, settings.oauth_key, settings.journal_key]
    secrets += [instance.application.client_secret for instance in settings.instances if instance.application]
    secrets += [url for url in (settings.journal_database, settings.oauth_database) if url and "@" in url]
    return [*filter(None, secrets), *call.secrets]


def _as_texts(files: Iterable[bytes]) -> list[str]:
    return [data.decode(errors="replace") for data in files if not is_binary(data)]


async def _hold(call: Call, instance: Instance, places: list[str], subject: str, verdict: _Verdict) -> Hold:
    stores = call.shared.stores(call.settings)
    change = await new_change(call, instance)
    hold = Hold(
        id=change.id,
        time=time.time(),
        caller=call.caller.identity,
        subject=subject,
        tool=change.tool,
        destinations=places,
        reasons=verdict.reasons,
        text=_masked(_shown(call, call.free_texts() | call.outgoing.restored), verdict.credentials),
        can_release_place=not verdict.findings,
        accounts=dict(call.caller.accounts),
        user=change.user,
        client=change.client,
    )
    change.outcome = Outcome.HELD
    change.decision = f"Held: {'. '.join(verdict.reasons)}"
    if call.settings.journal_days:
        items = [Item(Action.SENT, place, outcome=Outcome.HELD) for place in places]
        await stores.journal.save(change, dict(enumerate(items)))
    if call.settings.private_to_public == "ask":
        return await stores.holds.add(hold)
    return hold


def _shown(call: Call, texts: Mapping[str, str]) -> str:
    """All that a person must see to decide: the other arguments, each text in full, and what is copied."""
    others = {name: value for name, value in all_values(call.values).items() if name not in texts}
    parts = [json.dumps(others, ensure_ascii=False, default=str)]
    parts += [f"{name}:\n{text}" for name, text in texts.items()]
    parts += [f"A copy from {copy.source}" for copy in call.reading.copies]
    return "\n\n".join(parts)


def _masked(text: str, credentials: Iterable[str]) -> str:
    for credential in sorted(credentials, key=len, reverse=True):
        text = text.replace(credential, "[credential]")
    return text
