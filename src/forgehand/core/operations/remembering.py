"""Notes what a reply shows, before the caller gets it."""

from typing import Any

from forgehand.core.operations.call import Call
from forgehand.core.operations.declaration import Effect
from forgehand.core.replies import leaves
from forgehand.core.shares import in_thread

_ECHO_CHARACTERS = 40  # the reply of a write may show the start of a text


async def remember(call: Call, shown: Any, *, has_failed: bool = False) -> None:
    """`shown` is the reply's data, or an error's text."""
    reading = call.reading
    if call.settings.private_to_public == "allow" or not (reading.private or reading.public or reading.outsiders):
        return
    from forgehand.core.privacy.sights import people_wrote, sights_of  # imported late, for a quicker start

    texts = people_wrote(leaves(shown))
    for text, whose in reading.outsiders_texts.items():
        if any(text[:_ECHO_CHARACTERS] in echo for echo in texts):
            reading.note_outsider(whose)
    asked = people_wrote(leaves(dict(call.values)))
    is_read = call.operation.effect is Effect.READ and not has_failed
    if sights := await in_thread(sights_of, reading, texts, asked, is_read=is_read):
        await call.shared.stores(call.settings).memory.remember(call.caller.identity, sights)
