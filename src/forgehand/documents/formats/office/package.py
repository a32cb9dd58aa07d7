"""Mends the XML of a DOCX, XLSX or PPTX, so that the library reads what a person sees."""

import io
import re
import zipfile
from collections.abc import Callable, Mapping
from html import escape, unescape

from forgehand.documents.formats import equations

_EQUATION = re.compile(rb"<m:oMath[ >].*?</m:oMath>", re.DOTALL)
_AROUND_EQUATIONS = re.compile(rb"<m:oMathParaPr>.*?</m:oMathParaPr>|</?(?:m:oMathPara|a14:m)(?: [^>]*)?>", re.DOTALL)
_CHART_NUMBERS = re.compile(rb"<c:numCache>.*?</c:numCache>", re.DOTALL)
_LONG_NUMBER = re.compile(rb"(?<=<c:v>)-?[0-9]+\.[0-9]{14,}(?:E-?[0-9]+)?(?=<)")
_TEXT = re.compile(rb"(<(?:\w+:)?t(?: [^<>]*)?>)([^<]+)")


def parts(package: zipfile.ZipFile, pattern: str) -> list[str]:
    return [name for name in dict.fromkeys(package.namelist()) if re.fullmatch(pattern, name)]


def rewritten(package: zipfile.ZipFile, changed: Mapping[str, bytes]) -> bytes:
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as target:
        for name in dict.fromkeys(package.namelist()):
            is_unread = re.match(r"\w+/(media|embeddings)/", name)
            target.writestr(name, changed.get(name) or (b"" if is_unread else package.read(name)))
    return copy.getvalue()


def mended(package: zipfile.ZipFile, pattern: str, mend: Callable[[bytes], bytes]) -> dict[str, bytes]:
    """Those of the parts with such a name that `mend` changes."""
    originals = ((name, package.read(name)) for name in parts(package, pattern))
    return {name: new for name, old in originals if (new := mend(old)) != old}


def with_text(run: bytes, change: Callable[[str], str]) -> bytes:
    return _TEXT.sub(lambda found: found[1] + escape(change(unescape(found[2].decode()))).encode(), run)


def with_latex(xml: bytes, run: bytes) -> bytes:
    """`run` is the XML of a run of text, with `%s` for the text."""
    if not (found := _EQUATION.findall(xml)):
        return xml
    formulas = dict(zip(found, equations.from_office_math(found), strict=True))
    return _AROUND_EQUATIONS.sub(b"", _EQUATION.sub(lambda one: run % escape(formulas[one[0]]).encode(), xml))


def with_plain_numbers(chart: bytes) -> bytes:
    """A chart stores 4.4 as 4.4000000000000004."""
    return _CHART_NUMBERS.sub(lambda cache: _LONG_NUMBER.sub(lambda n: b"%.15g" % float(n[0]), cache[0]), chart)
