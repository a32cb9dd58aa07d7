"""Fixes the XML of an XLSX, so that the library reads what a person sees."""

import io
import re
import zipfile
from collections.abc import Callable, Mapping
from html import escape, unescape

_CHART_NUMBERS = re.compile(rb"<c:numCache>.*?</c:numCache>", re.DOTALL)
_LONG_NUMBER = re.compile(rb"(?<=<c:v>)-?[0-9]+\.[0-9]{14,}(?:E-?[0-9]+)?(?=<)")
_TEXT = re.compile(rb"(<(?:\w+:)?t(?: [^<>]*)?>)([^<]+)")


def parts(package: zipfile.ZipFile, pattern: str) -> list[str]:
    return [name for name in dict.fromkeys(package.namelist()) if re.fullmatch(pattern, name)]


def rewritten(package: zipfile.ZipFile, changed: Mapping[str, bytes]) -> bytes:
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as target:
        for name in dict.fromkeys(package.namelist()):
            if changed.get(name):
                target.writestr(name, changed[name])
            elif re.match(r"\w+/(media|embeddings)/", name):  # the library does not read these
                target.writestr(name, b"")
            else:
                target.writestr(name, package.read(name))
    return copy.getvalue()


def mended(package: zipfile.ZipFile, pattern: str, mend: Callable[[bytes], bytes]) -> dict[str, bytes]:
    """The parts with a matching name that `mend` changes."""
    changed = {}
    for name in parts(package, pattern):
        old = package.read(name)
        new = mend(old)
        if new != old:
            changed[name] = new
    return changed


def with_text(run: bytes, change: Callable[[str], str]) -> bytes:
    def changed(found: re.Match[bytes]) -> bytes:
        text = unescape(found[2].decode())
        return found[1] + escape(change(text)).encode()

    return _TEXT.sub(changed, run)


def with_plain_numbers(chart: bytes) -> bytes:
    """A chart stores 4.4 as 4.4000000000000004."""
    return _CHART_NUMBERS.sub(lambda cache: _LONG_NUMBER.sub(_rounded, cache[0]), chart)


def _rounded(number: re.Match[bytes]) -> bytes:
    return b"%.15g" % float(number[0])
