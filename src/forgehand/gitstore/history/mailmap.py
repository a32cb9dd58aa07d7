"""A `.mailmap`, which gives people their proper names. Read as git does, for commits that the forge lists."""

import re
from dataclasses import dataclass, field
from typing import Self

FILE_NAME = ".mailmap"

_ENTRY = re.compile(r"([^<]*)<([^>]+)>(?:([^<]*)<([^>]*)>)?")

Identity = tuple[str, str]  # a name and an address


@dataclass(frozen=True)
class Mailmap:
    # By the name and address in a commit. An empty name matches any, and an empty replacement changes nothing.
    entries: dict[Identity, Identity] = field(default_factory=dict)

    @classmethod
    def parse(cls, data: bytes) -> Self:
        entries: dict[Identity, Identity] = {}
        for line in data.decode(errors="replace").split("\n"):
            found = _ENTRY.match(line)
            if not found or line.startswith("#"):
                continue
            name, email, old_name, old_email = found.groups()
            if old_email is None:
                old_email = email  # the only address on the line is the one in the commits
                email = old_name = ""
            name = name.strip()
            key = _key(old_name.strip(), old_email)
            if not old_name.strip():  # one line may give the name, and another the address
                earlier_name, earlier_email = entries.get(key, ("", ""))
                name = name or earlier_name
                email = email or earlier_email
            entries[key] = (name, email)
        return cls(entries)

    def proper(self, name: str, email: str) -> Identity:
        for_any_name = self.entries.get(_key("", email), ("", ""))
        new_name, new_email = self.entries.get(_key(name, email), for_any_name)
        return new_name or name, new_email or email


def _key(name: str, email: str) -> Identity:
    """git ignores the case of ASCII letters only."""
    return name.encode().lower().decode(), email.encode().lower().decode()
