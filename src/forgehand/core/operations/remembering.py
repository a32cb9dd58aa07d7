"""Notes what a reply shows, before the caller gets it."""

from contextlib import suppress
from typing import Any

from forgehand.core.errors import Failure
from forgehand.core.operations.call import Call
from forgehand.core.operations.declaration import Effect
from forgehand.core.replies import leaves
from forgehand.core.shares import in_thread


async def remember(call: Call, shown: Any, *, has_failed: bool = False) -> None:
    """`shown` is the reply's data, or an error's text."""
    reading = call.reading
    has_read = reading.private or reading.public or reading.outsiders or reading.outsiders_texts
    if call.settings.private_to_public == "allow" or not (has_read or call.recorder.items):
        return
    from forgehand.core.privacy.sights import Exchange, people_wrote, sights_of  # imported late, for a quicker start

    asked = people_wrote(leaves(list(call.values.values())))
    published = set(call.free_texts().values()) if call.released else set()
    exchange = Exchange(
        shown=people_wrote(leaves(shown)) if has_read else [],
        asked=asked,
        sent=[text for text in asked if text not in published] if call.recorder.items else [],
        is_read=call.operation.effect is Effect.READ and not has_failed,
        is_preview=call.recorder.is_dry_run,
        sites=[instance.url for instance in call.settings.instances],
    )
    if sights := await in_thread(sights_of, reading, exchange):
        await call.shared.stores(call.settings).memory.remember(call.caller.identity, sights)


async def give_back_approvals(call: Call) -> None:
    """A call that has surely stored nothing does not use up a person's approval."""
    if not any(item.counts for item in call.recorder.items):
        for approval in call.outgoing.approvals:
            with suppress(Failure):  # the person is then asked again
                await call.shared.stores(call.settings).holds.give_back(approval)
