"""Takes out of a reply what only a denied tool would show in full, such as an issue's comments."""

import dataclasses
import re
from collections.abc import Callable
from typing import Any

from forgehand.core.replies import Marker, Page, Text, fields_of, is_record


def without_denied(data: Any, why_denied: Callable[[str], str | None], explained: Callable[[str], str]) -> Any:
    """A list or a text belongs to the tool that its marker would name. Each note passes through `explained`."""

    def kept(value: Any) -> Any:
        if isinstance(value, Text):
            rest = re.search(r"next: (\w+)\(", value.explain_cut(0)) if value.content else None
            if why := rest and why_denied(rest[1]):
                return dataclasses.replace(value, content="", truncated=Marker(f"[left out: {why}]"))
            return value
        if isinstance(value, Page):
            if value.items and (why := why_denied(value.rest(0).tool)):
                return Page([], value.total, value.rest, note=f"Left out: {why}")
            return dataclasses.replace(value, items=kept(list(value.items)), note=value.note and explained(value.note))
        if isinstance(value, list):
            return [kept(item) for item in value]
        if is_record(value):
            fields = {
                name: kept(member) for name, member in (fields_of(value, in_text=True) | fields_of(value)).items()
            }
            if isinstance(fields.get("note"), str):
                fields["note"] = explained(fields["note"])
            return dataclasses.replace(value, **fields)
        return value

    return kept(data)
