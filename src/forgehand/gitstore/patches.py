"""Applies patches as people and models write them: plain diffs, and the mails of `git format-patch`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.gitstore.objects import Index, Person

MOST_MAILS = 100

_MAIL_START = re.compile(rb"(?m)^(?=From [0-9a-f]{40,64} Mon Sep 17 00:00:00 2001\r?$)")
_FILE_HEADERS = re.compile(rb"(?m)^--- .*\n\+\+\+ .*\n\Z")
_HUNK = re.compile(rb"(?m)^(@@ .*\n)((?:(?!--- .*\n\+\+\+ .*\n@@)[-+ \\].*\n|\r?\n)*)")


@dataclass(frozen=True)
class Patch:
    diff: bytes
    author: Person | None = None
    message: str | None = None


async def patches_in(index: Index, typed: str) -> list[Patch]:
    """One for each mail, or just one for a plain diff."""
    text = re.sub(r"\A\s*```\w*\r?\n(.*\n)```\s*\Z", r"\1", typed.removeprefix("\ufeff"), flags=re.DOTALL).encode()
    text += b"" if text.endswith(b"\n") else b"\n"
    if text.count(b"\r\n") == text.count(b"\n"):  # saved on Windows: git's own lines never end so
        text = text.replace(b"\r\n", b"\n")
    mails = _MAIL_START.split(text)[1:] or ([text] if re.match(rb"From: .*\n(.+\n)*Subject: ", text) else [])
    if len(mails) > MOST_MAILS:
        raise InvalidInput(f"patch holds over {MOST_MAILS} commits", "Apply them in several calls")
    return [await _from_mail(index, mail) for mail in mails] or [Patch(_recounted(text))]


async def apply(index: Index, patch: Patch) -> None:
    """Changes the index, or raises with the passage that was not found."""
    has_prefix = re.search(rb'(?m)^(diff --git "?a/|--- "?a/|\+\+\+ "?b/)', patch.diff)
    first_refusal = ""
    for diff in dict.fromkeys([patch.diff, _with_crlf(patch.diff)]):
        options = ["--cached", "--verbose", "--whitespace=nowarn", "-p1" if has_prefix else "-p0"]
        if not (result := await index.run("apply", *options, stdin=diff)).status:
            return
        first_refusal = first_refusal or result.errors
    said = "\n".join(line for line in first_refusal.splitlines() if not line.startswith("Checking patch"))[:3000]
    if re.search("corrupt patch|No valid patches|unrecognized input|without header|only garbage|invalid path", said):
        raise InvalidInput(f"patch is no unified diff that git can apply: {said}", "Give it as git diff prints it")
    raise Conflict(f"The patch does not fit, so nothing was stored:\n{said}", "Read those lines, and make it anew")


async def _from_mail(index: Index, mail: bytes) -> Patch:
    body, diff = index.scratch / "body", index.scratch / "diff"
    told = (await index.output("mailinfo", str(body), str(diff), stdin=mail)).decode(errors="replace")
    headers = dict(re.findall(r"(?m)^(\w+): (.*)", told))
    author = Person(headers.get("Author", ""), headers["Email"], headers.get("Date")) if "Email" in headers else None
    message = f"{headers.get('Subject', '')}\n\n{body.read_bytes().decode(errors='replace')}".strip()
    return Patch(diff.read_bytes(), author, message or None)


def _recounted(diff: bytes) -> bytes:
    """With true counts in the hunks' headers. Past a count that is too low, git drops the rest of a hunk in silence."""

    def corrected(hunk: re.Match[bytes]) -> bytes:
        starts = re.match(rb"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", hunk[1])
        if not starts:
            raise InvalidInput(
                f"{hunk[1][:80].decode(errors='replace').strip()!r} is no hunk header", "Write @@ -1,3 +1,3 @@"
            )
        lines = hunk[2].split(b"\n")[:-1]
        # An empty line is context whose space an editor trimmed, unless it only parts this hunk from what follows.
        while lines and not lines[-1].strip(b"\r") and _count(lines, b"+") > int(starts[2] or 1):
            lines.pop()
        counts = (starts[1], _count(lines, b"+"), starts[3], _count(lines, b"-"))
        return b"@@ -%b,%d +%b,%d @@\n" % counts + b"".join(line + b"\n" for line in lines)

    if stray := next(_strays(diff), None):
        cause = f"A hunk of patch breaks off at {stray[:80].decode(errors='replace')!r}"
        raise InvalidInput(cause, "Start each of its lines with a space, + or -")
    return _HUNK.sub(corrected, diff)


def _strays(diff: bytes) -> Iterator[bytes]:
    """Lines that end a hunk early, while changes still follow them."""
    for between in _HUNK.split(diff)[3::3]:
        before_next_file = re.split(rb"(?m)^diff ", _FILE_HEADERS.split(between)[0])[0]
        if re.search(rb"(?m)^[-+]", before_next_file):
            yield between.partition(b"\n")[0]


def _count(lines: list[bytes], other_side: bytes) -> int:
    return sum(not line.startswith((other_side, b"\\")) for line in lines)


def _with_crlf(diff: bytes) -> bytes:
    return _HUNK.sub(lambda hunk: hunk[1] + re.sub(rb"(?m)^([-+ ].*?)\r?\n(?!\\)", rb"\1\r\n", hunk[2]), diff)
