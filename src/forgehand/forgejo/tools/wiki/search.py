"""Searching a wiki's pages, which the forge's API cannot do."""

from dataclasses import dataclass, field

from forgehand.core.errors import Failure, NotFound, Unsupported
from forgehand.core.globs import glob_matcher
from forgehand.core.operations import Effect, Paging, operation
from forgehand.core.operations.progress import reporting
from forgehand.core.parallel import gather_limited
from forgehand.core.replies import first_few
from forgehand.core.shares import in_thread
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.files import matches
from forgehand.forgejo.domain.files.matches import CodeMatches, Context, Pattern
from forgehand.forgejo.tools.wiki.names import pages_among
from forgehand.forgejo.tools.wiki.reading import NO_PAGE, all_pages, listed_page
from forgehand.forgejo.tools.wiki.records import RawWikiPage
from forgehand.forgejo.tools.wiki.repository import Wiki
from forgehand.gitstore.objects import files_of, read_blobs
from forgehand.gitstore.text.pack import LARGEST_FILE_MB
from forgehand.gitstore.text.packer import pack_of
from forgehand.gitstore.text.search import Scan, line_pattern
from forgehand.snapshot.downloads import occupied
from forgehand.snapshot.limits import MEGABYTE

LARGEST_WIKI_MB = 100  # of its pages, which are held in memory
_MOST_TITLES = 10


@dataclass
class _Pages:
    texts: dict[str, bytes] = field(default_factory=dict)  # by title
    left_out: dict[str, list[str]] = field(default_factory=dict)  # by cause

    def leave_out(self, name: str, cause: str) -> None:
        self.left_out.setdefault(f"not searched, {cause}", []).append(name)


@operation(Effect.READ, words="find text grep pages", includes=("get_wiki_page", "list_wiki_pages"))
async def search_wiki(
    repo: Repo,
    paging: Paging,
    pattern: Pattern,
    context: Context = 0,
    literal: bool = False,
    ignore_case: bool = False,
) -> CodeMatches:
    """Search the text of a repository's wiki. Matching lines come under their page's title, for get_wiki_page."""
    paging = paging.with_default_limit(matches.DEFAULT_LINES)
    compiled = line_pattern(pattern, literal=literal, ignore_case=ignore_case)
    in_any_case = line_pattern(pattern, literal=literal, ignore_case=True)
    scan = Scan(compiled, glob_matcher(None), context, matches.positions_of(paging))
    pages = await _through_git(repo) or await _through_api(repo)
    async with occupied(repo.call, repo.http.instance.url, "wiki searches", "Searching the wiki") as place:
        with place.slot.drafting() as draft:
            pack = await in_thread(pack_of, sorted(pages.texts.items()), draft)
            pack.remarks.update(pages.left_out)
            notes = await matches.search_pack(repo.call, pack, scan, pattern)
    if not pages.texts and not pages.left_out:
        notes.append(NO_PAGE)
    if titles := [title for title in sorted(pages.texts) if in_any_case.search(title.encode())]:
        notes.append(f"titles that match: {first_few(titles, _MOST_TITLES)}")
    if not scan.seen and not ignore_case and await in_thread(any, map(in_any_case.search, pages.texts.values())):
        notes.append("ignore_case=true finds it in another letter case")
    if not scan.seen and not literal:
        notes += matches.hints_on(pattern)
    return matches.page_of_matches(repo.call, scan, paging, notes)


async def _through_git(repo: Repo) -> _Pages | None:
    """None if git cannot read the wiki. The API then either can, or says why not."""
    about = await repo.about()
    if about.external_wiki or not about.has_wiki:
        return None
    pages = _Pages()
    try:
        wiki, tip = await Wiki.find(repo)  # which confirms the caller's access
        async with wiki.holding(tip) as store:
            files = {name: entry for name, entry in (await files_of(store.git, tip)).items() if entry.is_file}
            titles = {page.file: page.title for page in pages_among(files)}
            wanted = {}
            for name, entry in files.items():
                if name not in titles:
                    pages.leave_out(name, "not a page")
                elif entry.size > LARGEST_FILE_MB * MEGABYTE:
                    pages.leave_out(titles[name], f"over {LARGEST_FILE_MB} MB")
                else:
                    wanted[titles[name]] = entry
            size = sum(entry.size for entry in wanted.values())
            if size <= LARGEST_WIKI_MB * MEGABYTE:
                blobs = await read_blobs(store.git, (entry.sha for entry in wanted.values()))
                pages.texts.update(zip(wanted, blobs, strict=True))
    except Failure:
        return None
    _check_size(size)
    return pages


async def _through_api(repo: Repo) -> _Pages:
    """Costs a request for each page."""
    pages = _Pages()
    size = 0

    async def read(entry: RawWikiPage) -> None:
        nonlocal size
        try:
            page = await listed_page(repo, entry)
        except (NotFound, Unsupported):
            pages.leave_out(entry.title, "the API cannot open it")
            return
        size += len(page.data)
        _check_size(size)
        if page.data:
            pages.texts[page.title] = page.data
        else:
            pages.leave_out(page.title, "empty or larger than the API serves")

    async with reporting(repo.call, "Reading the wiki's pages"):
        await gather_limited(read, await all_pages(repo))
    return pages


def _check_size(size: int) -> None:
    if size > LARGEST_WIKI_MB * MEGABYTE:
        raise Unsupported(f"The wiki's pages hold over {LARGEST_WIKI_MB} MB", "Search a clone")
