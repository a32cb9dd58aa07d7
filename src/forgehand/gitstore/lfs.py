"""The small file that git holds in place of one in LFS."""

import hashlib
import re
from dataclasses import dataclass
from typing import Self

LONGEST_POINTER = 1_024

_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\nsize (\d{1,18})\s*"
)


@dataclass(frozen=True)
class Pointer:
    oid: str
    size: int

    @classmethod
    def parse(cls, blob: bytes) -> Self | None:
        if len(blob) > LONGEST_POINTER:
            return None
        found = _POINTER.fullmatch(blob)
        return cls(found[1].decode(), int(found[2])) if found else None

    @classmethod
    def to(cls, data: bytes) -> Self:
        return cls(hashlib.sha256(data).hexdigest(), len(data))

    @property
    def blob(self) -> bytes:
        return f"version https://git-lfs.github.com/spec/v1\noid sha256:{self.oid}\nsize {self.size}\n".encode()
