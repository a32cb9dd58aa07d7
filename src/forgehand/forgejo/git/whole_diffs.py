"""Notices a diff that was cut on its way. A proxy that sends no length makes half of one look whole."""

from collections.abc import Awaitable, Callable

from forgehand.core.errors import Unavailable
from forgehand.core.http.responses import Response
from forgehand.forgejo.git.diffs import FileDiff, decode_diff, parse_diff

Counts = tuple[int, int, int]  # files, added lines, removed lines


async def whole_diff(response: Response, *countings: Callable[[], Awaitable[Counts]]) -> bytes:
    """The diff, if it has as much as any of the forge's own `countings`, which can differ over renames."""
    if int(response.headers.get("content-length", 0)):
        return response.body
    text = decode_diff(response.body)[0]
    files = parse_diff(text)
    held = len(files), sum(file.count("+") for file in files), sum(file.count("-") for file in files)
    if not text or (text.endswith("\n") and files and _is_complete(files[-1])):
        for counting in countings:
            if all(own >= told for own, told in zip(held, await counting(), strict=True)):
                return response.body
    cause = f"The diff was cut on its way, after {len(response.body):,} bytes, or it has just changed"
    raise Unavailable(cause, "Try again, and check any proxy in front of the instance")


def _is_complete(file: FileDiff) -> bool:
    unchanged = file.text.partition("\n@@ ")[2].count("\n ")
    declared = sum(len(hunk.old) for hunk in file.hunks), sum(len(hunk.new) for hunk in file.hunks)
    return declared == (unchanged + file.count("-"), unchanged + file.count("+"))
