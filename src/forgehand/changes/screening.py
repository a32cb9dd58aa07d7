"""The journal keeps people's texts, so what is shown of it is noted and screened like a read of their place."""

from msgspec import structs

from forgehand.core.client import Client
from forgehand.core.journal.entries import Item
from forgehand.core.journal.values import same
from forgehand.core.privacy.reading import Audience

_PLAIN_FIELDS = ("title", "subject", "name", "filename")
_HIDING_FIELDS = ("private", "privateNotes", "draft")


def screened(client: Client, item: Item) -> Item:
    """A copy to show. The client has noted the item's place, when it checked that the caller may still read that."""
    reading = client.call.reading
    is_hidden = any(values.get(name) is True for values in (item.before, item.after) for name in _HIDING_FIELDS)
    if is_hidden or item.is_private:
        reading.note(client.label(f"the private {item.what}"), Audience.PRIVATE)
    if not item.outsiders:
        return item
    before, after = dict(item.before), dict(item.after)
    for name, whose in item.outsiders.items():
        for values in (before, after):
            if isinstance(values.get(name), str):
                values[name] = screened_text(client, name, values[name], whose)
        if same(before.get(name), after.get(name)) and not same(item.before.get(name), item.after.get(name)):
            after[name] = f"{after[name]} [changed]"
    return structs.replace(item, before=before, after=after)


def screened_text(client: Client, field: str, text: str, whose: str) -> str:
    markup = client.call.markup_on(client.http.instance.backend)
    return client.call.reading.screened(text, whose, None if field in _PLAIN_FIELDS else markup)
