"""Edits of a repository's wiki, which its activity feed leaves out."""

from functools import partial
from itertools import count

from forgehand.core.errors import NotFound
from forgehand.core.parallel import gather_limited
from forgehand.core.replies import start_of
from forgehand.forgejo.client import Repo
from forgehand.forgejo.tools.wiki.names import listed_address
from forgehand.forgejo.tools.wiki.reading import Revision
from forgehand.forgejo.tools.wiki.records import RawRevisions, RawWikiCommit, RawWikiPage
from forgehand.links.catching_up.parts import TEXT_START, Row, Window


async def edits(repo: Repo, window: Window) -> list[Row]:
    try:
        pages = await repo.get_all(RawWikiPage, "wiki", "pages")
    except NotFound:  # it has no page yet
        return []
    changed = [page for page in pages if _is_recent(page.last_commit, window)]
    return [row for rows in await gather_limited(partial(_of_page, repo, window), changed) for row in rows]


async def _of_page(repo: Repo, window: Window, page: RawWikiPage) -> list[Row]:
    commits: dict[str, RawWikiCommit] = {}
    for number in count(1):  # this list takes no page size
        batch = await repo.get(RawRevisions, "wiki", "revisions", listed_address(page), page=number)
        commits |= {commit.sha: commit for commit in batch.commits}
        if not batch.commits or len(commits) >= batch.count or not _is_recent(batch.commits[-1], window):
            break
    row = partial(Row, f"{repo.full_name} wiki {page.title}", None)
    revisions = map(Revision.of, reversed(commits.values()))
    return [row(one.date, one.author, "edited", start_of(one.message, TEXT_START)) for one in revisions if one.date]


def _is_recent(commit: RawWikiCommit, window: Window) -> bool:
    time = Revision.of(commit).date
    return time is not None and time >= window.since
