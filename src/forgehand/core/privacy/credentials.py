"""Finds credentials in a text."""

from collections.abc import Collection

_LEAST_CHARACTERS = 8


def credentials_in(text: str, own: Collection[str]) -> dict[str, str]:
    """Each credential, with what it is."""
    return {secret: "one of this server's own" for secret in own if len(secret) >= _LEAST_CHARACTERS and secret in text}
