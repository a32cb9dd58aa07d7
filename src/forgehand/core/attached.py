"""Finds an attachment among those of its parent. Either back end would serve one by its id alone."""

from collections.abc import Sequence

from forgehand.core.errors import NotFound
from forgehand.core.names import MOST_CANDIDATES, Entry


def attachment_among(attachments: Sequence[Entry], wanted: int, parent: str, name_key: str) -> Entry:
    for attachment in attachments:
        if attachment["id"] == wanted:
            return attachment
    newest = sorted(attachments, key=lambda attachment: attachment["id"])[-MOST_CANDIDATES:]
    listed = ", ".join(f"{attachment['id']} ({attachment[name_key]})" for attachment in newest)
    lead = "It has" if len(newest) == len(attachments) else f"The newest of its {len(attachments)} are"
    raise NotFound(f"{parent} has no attachment {wanted}", f"{lead} {listed or 'none'}")
