"""Converts the records of a sign-in database that an earlier release made."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from forgehand.signin.grants import Grant


@dataclass(frozen=True)
class Row:
    record: dict[str, Any]
    expires: float
    family: str | None = None


def from_version_1(rows: Mapping[str, Row], id_of: Callable[[str], str]) -> dict[str, Row | None]:
    """The rows to write, and None for those to delete. A row holds no name, so a sign-in is known by its fields."""
    changed: dict[str, Row | None] = {}

    def renamed(grant_name: str) -> str:
        """A forge's grant is now also named after the user's agreement."""
        row = rows.get(id_of(grant_name))
        if not row or not grant_name.startswith("grant forgejo "):
            return grant_name
        new_name = f"{grant_name} {Grant(**row.record).agreement}"
        changed[id_of(grant_name)] = None
        changed[id_of(new_name)] = row
        return new_name

    def account(grant_name: str) -> dict[str, str | None]:
        """The name of a grant from OAuth ends in its user's id. That of a pasted token tells nothing."""
        user = grant_name.rpartition(" ")[2] if grant_name.startswith("grant ") else None
        return {"grant": renamed(grant_name), "user": user}

    for id_, row in rows.items():
        old = row.record
        if old.keys() != {"client", "resource", "grants", "scopes"}:
            continue
        client = rows.get(id_of(f"client {old['client']}"))
        sign_in = {
            "client": old["client"],
            "client_name": client and client.record.get("client_name"),
            "resource": old["resource"],
            "scopes": old["scopes"],
            "began": None,
            "accounts": {place: account(name) for place, name in old["grants"].items()},
        }
        changed[id_] = Row(sign_in, row.expires, "sign-ins")
    return changed
