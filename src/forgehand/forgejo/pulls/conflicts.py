"""Tells a conflict from a check that is still running. The forge says "not mergeable" of both."""

import asyncio

from forgehand.core.errors import Failure
from forgehand.forgejo.client import Repo
from forgehand.forgejo.git.file_versions import FileVersions
from forgehand.forgejo.git.history import differences_between
from forgehand.forgejo.records import RawPull

MOST_FILES_COMPARED = 30


async def conflicting_files(repo: Repo, pull: RawPull) -> list[str]:
    """Files in which both sides changed the same lines. Finding none proves nothing: renames are not followed."""
    root, head, base = pull.get("merge_base"), pull["head"]["sha"], pull["base"]["sha"]
    if not root or root in (head, base):
        return []
    versions = FileVersions(repo)

    async def conflicts(path: str, statuses: set[str]) -> bool:
        ours, theirs = await asyncio.gather(versions.lines(path, head), versions.lines(path, base))
        if ours is None or theirs is None or ours == theirs:  # a file that is gone may have been renamed
            return False
        if statuses == {"added"}:
            return True
        mine, others = await asyncio.gather(versions.changes(path, root, head), versions.changes(path, root, base))
        return any(
            one.old.start <= other.old.stop  # git refuses changes that merely touch, too
            and other.old.start <= one.old.stop
            and ours[one.new.start : one.new.stop] != theirs[other.new.start : other.new.stop]
            for one in mine or []
            for other in others or []
        )

    try:
        sides = await asyncio.gather(differences_between(repo, root, head), differences_between(repo, root, base))
        in_head, in_base = ({file.path: file.status for file in side} for side in sides)
        shared = sorted(in_head.keys() & in_base.keys())[:MOST_FILES_COMPARED]
        verdicts = await asyncio.gather(*(conflicts(path, {in_head[path], in_base[path]}) for path in shared))
    except Failure:  # this only explains the forge's own word
        return []
    return [path for path, verdict in zip(shared, verdicts, strict=True) if verdict]
