"""Encrypts the journal's rows on a team's server. A plain row is JSON, and a sealed one starts with a zero byte."""

import hashlib
import os
import secrets
from functools import cached_property
from typing import TYPE_CHECKING

from forgehand.core.config.keys import key_file, own_key, require_long
from forgehand.core.config.settings import JOURNAL_KEY_VARIABLE, Settings, is_postgres

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_SEALED = b"\0"
_NONCE_BYTES = 12


def require_key(settings: Settings) -> None:
    """Replicas cannot each make their own key, and no key may be short."""
    key = settings.journal_key or settings.oauth_key
    if key or is_postgres(settings.journal_database or settings.oauth_database or ""):
        require_long(key or "", JOURNAL_KEY_VARIABLE)


class Sealer:
    def __init__(self, settings: Settings, *, is_shared: bool) -> None:
        self._key = settings.journal_key or settings.oauth_key
        self._key_file = key_file(JOURNAL_KEY_VARIABLE)
        self._is_shared = is_shared
        self._is_served = settings.transport == "http"

    def seal(self, name: str, plain: bytes) -> bytes:
        """`name` ties the result to its row, so that it cannot be moved to another."""
        # A command that runs beside a team's server must not turn one of its rows into a plain one.
        if not (self._is_served or self._has_key()):
            return plain
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return _SEALED + nonce + self._cipher.encrypt(nonce, plain, name.encode())

    def open(self, name: str, stored: bytes) -> bytes | None:
        """None if it was sealed with another key, or changed."""
        if not stored.startswith(_SEALED):
            return None if self._is_shared else stored  # whoever can write to that database could forge a plain row
        if not self._has_key():
            return None
        from cryptography.exceptions import InvalidTag

        sealed = stored.removeprefix(_SEALED)
        try:
            return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], name.encode())
        except InvalidTag:
            return None

    def _has_key(self) -> bool:
        return bool(self._key) or self._is_shared or os.access(self._key_file, os.F_OK)

    @cached_property
    def _cipher(self) -> "AESGCM":
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        key = self._key or ("" if self._is_shared else own_key(JOURNAL_KEY_VARIABLE))
        require_long(key, JOURNAL_KEY_VARIABLE)
        return AESGCM(hashlib.sha256(f"journal {key}".encode()).digest())
