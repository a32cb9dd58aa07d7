"""Pushes and releases, from a repository's activity feed. Only members can cause them."""

from datetime import datetime
from functools import partial

import msgspec

from forgehand.core.errors import Unsupported
from forgehand.core.records import Record
from forgehand.core.replies import start_of
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.refs import SHORT_SHA
from forgehand.forgejo.paging import MOST_LISTED
from forgehand.forgejo.records import RawUser, login
from forgehand.links.catching_up.parts import TEXT_START, Row, Window

_OF_A_REF = {
    "commit_repo": "pushed",
    "mirror_sync_push": "mirrored",
    "push_tag": "tagged",
    "mirror_sync_create": "created",
    **dict.fromkeys(("delete_branch", "delete_tag", "mirror_sync_delete"), "deleted"),
}
_OF_THE_REPOSITORY = {"create_repo": "created", "rename_repo": "renamed", "transfer_repo": "transferred"}


class RawActivity(Record, frozen=True):
    id: int
    created: datetime
    op_type: str = ""
    act_user: RawUser | None = None
    ref_name: str = ""
    content: str = ""


class RawPushedCommit(Record, frozen=True, rename="pascal"):
    sha1: str = ""
    message: str = ""


class RawPushed(Record, frozen=True, rename="pascal"):
    """The JSON in a push's `content`."""

    head_commit: RawPushedCommit | None = None
    len: int = 0


async def pushes(repo: Repo, window: Window) -> list[Row]:
    rows = []
    for raw in await _feed(repo, window):
        by = login(raw.act_user)
        if raw.op_type == "commit_repo" and not raw.content:  # a new branch, whose push has an entry of its own
            continue
        if event := _OF_A_REF.get(raw.op_type):
            rows.append(Row(_ref(repo, raw), None, raw.created, by, event, _commits(raw.content)))
        elif event := _OF_THE_REPOSITORY.get(raw.op_type):
            rows.append(Row(repo.full_name, None, raw.created, by, event))
    return rows


async def releases(repo: Repo, window: Window) -> list[Row]:
    published = [raw for raw in await _feed(repo, window) if raw.op_type == "publish_release"]
    return [Row(_ref(repo, raw), None, raw.created, login(raw.act_user), "released", raw.content) for raw in published]


async def _feed(repo: Repo, window: Window) -> list[RawActivity]:
    return await repo.cached_in_call(("feed", repo.full_name, window), partial(_read_feed, repo, window))


async def _read_feed(repo: Repo, window: Window) -> list[RawActivity]:
    """The forge lists the newest first, and has no filter for a period."""
    size = await repo.page_cap()
    entries: dict[int, RawActivity] = {}
    for page in range(1, MOST_LISTED // size + 1):
        batch = await repo.get(list[RawActivity], "activities", "feeds", page=page, limit=size)
        entries |= {raw.id: raw for raw in batch}
        if len(batch) < size or batch[-1].created < window.since:
            return [entries[number] for number in sorted(entries)]
    raise Unsupported(f"The feed has over {MOST_LISTED:,} entries since then", "Pass a later since")


def _ref(repo: Repo, raw: RawActivity) -> str:
    """Forgejo gives some tags by their bare names."""
    is_tag = raw.ref_name.startswith("refs/tags/") or raw.op_type in ("push_tag", "delete_tag", "publish_release")
    if is_tag:
        return f"{repo.full_name} tag {raw.ref_name.removeprefix('refs/tags/')}"
    return f"{repo.full_name} branch {raw.ref_name.removeprefix('refs/heads/')}"


def _commits(content: str) -> str | None:
    try:
        pushed = msgspec.json.decode(content, type=RawPushed)
    except msgspec.DecodeError:  # it is empty, or the forge has cut it
        return None
    if not pushed.head_commit:
        return None
    subject = start_of(pushed.head_commit.message.strip().partition("\n")[0], TEXT_START) or ""
    head = f"{pushed.head_commit.sha1[:SHORT_SHA]} {subject}".strip()
    return f"{pushed.len} commits, up to {head}" if pushed.len > 1 else head
