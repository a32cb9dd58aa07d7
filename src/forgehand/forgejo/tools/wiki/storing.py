"""Stores a change to a wiki page: by a push, which cannot erase another's change, or else through the API."""

import base64
import hashlib
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile, takewhile
from urllib.parse import quote_plus, unquote_plus

from forgehand.core.errors import Conflict, Failure, Forbidden, Unsupported
from forgehand.core.journal.entries import Action, Item
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.destinations import MOST_ATTEMPTS, back_off
from forgehand.forgejo.domain.git.pushing import push
from forgehand.forgejo.domain.git.recording import without_git
from forgehand.forgejo.domain.git.store import committer
from forgehand.forgejo.tools.wiki.names import address_of, file_at
from forgehand.forgejo.tools.wiki.reading import Revision, StoredPage, page_titled
from forgehand.forgejo.tools.wiki.records import RawRevisions, RawWikiPage
from forgehand.forgejo.tools.wiki.repository import Wiki
from forgehand.gitstore.objects import FILE, Entry, files_of, index_of, make_commit
from forgehand.gitstore.store import Store

WIKI_KIND = "wiki page"


@dataclass(frozen=True)
class Change:
    old: StoredPage | None  # None for a new page
    title: str
    data: bytes | None  # None deletes the page

    @property
    def changes_nothing(self) -> bool:
        return self.old is not None and (self.old.title, self.old.data) == (self.title, self.data)

    @property
    def summary(self) -> str:
        if self.data is None:
            return f'Delete page "{self.title}"'
        return f'Update "{self.title}"' if self.old else f'Add "{self.title}"'


@dataclass(frozen=True)
class Stored:
    change: Change
    sha: str = ""  # the API does not report this for a deletion
    url: str | None = None


Plan = Callable[[], Awaitable[Change]]


async def store_change(repo: Repo, plan: Plan, message: str | None) -> Stored:
    """`plan` reads the wiki and works out the change. It is called again if another write got there first."""
    async with repo.lock("wiki"):
        # Either error means that nothing was stored. If git was not the cause, the API will report the real one.
        with suppress(Unsupported, Forbidden):
            return await _by_push(repo, plan, message)
        return await _by_api(repo, await plan(), message)


def digest(data: bytes) -> str:
    return f"{len(data)} bytes, sha256 {hashlib.sha256(data).hexdigest()[:20]}"


def _recorded(repo: Repo, change: Change) -> AbstractContextManager[Item]:
    """`undoing.py` takes the old text from the wiki's history."""
    address = {"repo": repo.full_name, "title": change.title}
    url = f"{repo.page_of([])}/wiki/{quote_plus(address_of(change.title))}"
    item = Item(Action.MADE, f"wiki page {change.title}", WIKI_KIND, address, url=url, place=repo.full_name)
    if change.data is not None:
        item.after = {"title": change.title, "content": digest(change.data)}
    if old := change.old:
        item.action = Action.CHANGED if item.after else Action.REMOVED
        item.before = {"title": old.title, "revision": old.sha}
        if old.data:  # the API sends none for a huge page
            item.before["content"] = digest(old.data)
        if old.data != change.data:
            item.one_way = without_git(repo)
    return repo.call.recorder.writing(item)


async def _by_push(repo: Repo, plan: Plan, message: str | None) -> Stored:
    for attempt in range(1, MOST_ATTEMPTS + 1):
        # The tip is read first. So if the push finds the tip unchanged, the plan was based on exactly that commit.
        wiki, tip = await Wiki.find(repo)
        change = await plan()
        if change.old and change.changes_nothing:
            return Stored(change, change.old.sha, change.old.url)
        await repo.cached_in_call("may write wiki", wiki.require_write_access)
        me = await committer(repo, wiki.about)
        async with wiki.holding(tip) as store:
            tree = await _changed_tree(store, tip, change)
            if tree:
                commit = await make_commit(store.git, tree, [tip], (message or "").strip() or change.summary, me)
                with _recorded(repo, change) as item:
                    is_pushed = await push(wiki, store, commit, tip)
                    if is_pushed and item.after:
                        item.after["revision"] = commit
                if is_pushed:
                    await _require_served(wiki, change, commit)
                    url = f"{wiki.about.html_url}/wiki/{quote_plus(address_of(change.title))}"
                    return Stored(change, commit, url)
            elif await wiki.tip() == tip:
                cause = f"The wiki's files in git do not fit what the forge tells of the page {change.title!r}"
                raise Conflict(f"{cause}, so nothing was stored", "Look at them in a clone of the wiki")
        await back_off(attempt)
    raise wiki.kept_moving()


async def _changed_tree(store: Store, tip: str, change: Change) -> str | None:
    """None if that commit lacks the old page, or has something else under the new name."""
    files = await files_of(store.git, tip)
    entries: dict[str, Entry | None] = {}
    if change.old:
        old_file = _file_among(files, change.old)
        if not old_file:
            return None
        entries[old_file] = None
    async with index_of(store, tip) as index:
        if change.data is not None:
            new_file = file_at(address_of(change.title))
            if new_file not in entries and any(path.partition("/")[0] == new_file for path in files):
                return None
            (blob,) = await index.add_blobs([change.data])  # as in the forge, .gitattributes does not apply
            entries[new_file] = Entry(FILE, blob)
        await index.put(entries, tip)
        return await index.tree()


def _file_among(files: Mapping[str, Entry], page: StoredPage) -> str | None:
    """The forge also opens a file whose name is not escaped."""
    name = file_at(page.address)
    for candidate in (name, unquote_plus(name)):
        if candidate in files:
            return candidate
    return None


async def _require_served(wiki: Wiki, change: Change, commit: str) -> None:
    """Gitea does not say which branch it serves, so check that it is this one."""
    try:
        page = await page_titled(wiki.repo, change.title)
        if _shows(page, change, commit) or await wiki.tip() != commit:
            return
    except Failure:  # the push itself has been verified
        return
    cause = f"Commit {commit} is on the wiki's branch {wiki.branch}, but the forge does not show the change"
    raise Conflict(cause, "Check the wiki's branch in the repository's settings")


def _shows(page: RawWikiPage | None, change: Change, commit: str) -> bool:
    if change.data is None:
        return page is None
    return page is not None and page.last_commit.sha == commit


async def _by_api(repo: Repo, change: Change, message: str | None) -> Stored:
    old = change.old
    title = change.title
    if old and change.changes_nothing:
        return Stored(change, old.sha, old.url)
    if old and change.data is None:
        with _recorded(repo, change):
            await repo.delete("wiki", "page", old.address, what=f"wiki page {title}", check_with="list_wiki_pages")
        return Stored(change)
    # A rename: check again, since finding the title took time and a renamed page shows no history afterwards.
    if old and old.title != title:
        now = await repo.find(RawWikiPage, "wiki", "page", old.address)
        if not now or now.last_commit.sha != old.sha:
            raise changed_meanwhile(old)
    body = {"title": title, "content_base64": base64.b64encode(change.data or b"").decode(), "message": message}
    if old:
        write = repo.write("PATCH", "wiki", "page", old.address, **body)
    else:
        write = repo.write("POST", "wiki", "new", **body)
    asked = {"title": title, "content": change.data}
    read = partial(page_titled, repo, title)
    with _recorded(repo, change) as item:
        write = write if old else write.making(lambda _: item)
        saved = await write.save(asked, read, "The page was saved", "get_wiki_page", answer=RawWikiPage)
        page = StoredPage.of(saved)
        item.after["revision"] = page.sha
    if old and old.title == title:
        await _require_nothing_between(repo, old, page)
    return Stored(change, page.sha, page.url)


def changed_meanwhile(page: StoredPage) -> Conflict:
    cause = f"The wiki page {page.title!r} was changed at the same moment, so nothing was stored"
    return Conflict(cause, "Read it again with get_wiki_page, and keep what was changed")


async def _require_nothing_between(repo: Repo, old: StoredPage, new: StoredPage) -> None:
    """Detects another write in between.

    The API has no conditional writes, and no earlier text with which to restore one.
    """
    history = await repo.get(RawRevisions, "wiki", "revisions", new.address, page=1)
    since_old = takewhile(lambda commit: commit.sha != old.sha, history.commits)
    up_to_new = list(dropwhile(lambda commit: commit.sha != new.sha, since_old))
    if between := up_to_new[1:]:
        lost = ", ".join(f"{one.sha} by {one.author}" for one in map(Revision.of, between))
        cause = f"The page was saved as {new.sha}, but over a change that was made at the same moment: {lost}"
        raise Conflict(cause, "That change is now only in the wiki's history, on its web page or in git. Put it back")
