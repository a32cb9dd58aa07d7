"""Searching a commit's files, which the forge's API cannot do."""

from typing import Annotated

from forgehand.core.errors import Forbidden, NotFound, Unavailable, Unsupported
from forgehand.core.globs import glob_matcher
from forgehand.core.operations import Effect, Paging, operation
from forgehand.core.parallel import gather_limited
from forgehand.forgejo.client import Forge, Repo
from forgehand.forgejo.domain.files.matches import (
    DEFAULT_LINES,
    CodeMatches,
    Context,
    Pattern,
    hints_on,
    page_of_matches,
    positions_of,
    search_pack,
)
from forgehand.forgejo.domain.git.refs import resolve_ref
from forgehand.forgejo.domain.owners import owners_to_search
from forgehand.forgejo.domain.repositories import is_owner, owned_by
from forgehand.forgejo.records import RawRepository
from forgehand.forgejo.tools.files.archive import packed
from forgehand.gitstore.text.pack import BINARY
from forgehand.gitstore.text.search import Scan, line_pattern

MOST_REPOSITORIES = 500


@operation(
    Effect.READ,
    listed=True,
    words="find text symbol usages repository definition",
    includes=("get_file_contents", "get_files"),
)
async def search_code(
    forge: Forge,
    paging: Paging,
    owner: str,
    pattern: Pattern,
    repo: Annotated[str | None, "Omit for all"] = None,
    ref: str | None = None,
    glob: Annotated[str | None, "e.g. *.py"] = None,
    context: Context = 0,
    literal: bool = False,
    ignore_case: bool = False,
    files_only: bool = False,
) -> CodeMatches:
    """Grep files."""
    paging = paging.with_default_limit(DEFAULT_LINES)
    compiled = line_pattern(pattern, literal=literal, ignore_case=ignore_case)
    scan = Scan(compiled, glob_matcher(glob), context, positions_of(paging), files_only)
    commit = None
    if repo:
        single = forge.repo(owner, repo)
        commit = await resolve_ref(single, ref)
        notes = await _search(single, commit, scan, pattern)
        paging = paging.with_arguments(ref=commit)  # so that a push between two pages loses no line
    else:
        notes = await _search_all(forge, owner, ref, scan, pattern)
    if glob and not scan.files:
        notes.append("glob matches no text file")
    if not scan.seen and not literal:
        notes += hints_on(pattern)
    return page_of_matches(forge.call, scan, paging, notes, commit)


async def _search(repo: Repo, commit: str, scan: Scan, pattern: str) -> list[str]:
    async with packed(repo, commit) as pack:
        return await search_pack(repo.call, pack, scan, pattern)


async def _search_all(forge: Forge, owner: str, ref: str | None, scan: Scan, pattern: str) -> list[str]:
    (account,) = await owners_to_search(forge, owner)
    listed = await forge.get_all(RawRepository, "repos", "search", key="data", **owned_by(account))
    names = [found.name for found in listed if is_owner(account, found) and not found.empty]
    names.sort(key=str.casefold)
    if not account or len(names) > MOST_REPOSITORIES:
        raise Unsupported(f"{owner} has over {MOST_REPOSITORIES} repositories", "Pass repo")
    repos = [forge.repo(account.login, name) for name in names]
    notes: list[str] = []

    async def head_of(repo: Repo) -> str | None:
        try:
            return await resolve_ref(repo, ref)
        except (Forbidden, NotFound) as failure:
            notes.append(f"skipped {repo.name}: {failure.cause}")
            return None

    searched = 0
    for repo, commit in zip(repos, await gather_limited(head_of, repos), strict=True):
        if commit and scan.seen < scan.wanted.stop:
            scan.prefix = f"{repo.name}:"
            try:
                remarks = await _search(repo, commit, scan, pattern)
            except (Forbidden, NotFound, Unavailable, Unsupported) as failure:
                notes.append(f"skipped {repo.name}: {failure.cause}")
            else:
                searched += 1
                notes += [f"in {repo.name}, {remark}" for remark in remarks if not remark.startswith(BINARY)]
    return [f"searched the text files of {searched} of {len(repos)} repositories", *sorted(notes)]
