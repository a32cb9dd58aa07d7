"""Which read tool answers each of the forge's web pages."""

import re
from urllib.parse import unquote_plus

from forgehand.core.errors import Unsupported
from forgehand.core.operations import Call
from forgehand.core.replies import Delegation
from forgehand.forgejo.client import Forge, Repo
from forgehand.forgejo.domain.files.trees import Tree
from forgehand.forgejo.domain.issues.numbering import fetch_issue, kind_of
from forgehand.forgejo.records import RawRepository
from forgehand.links import forge_lookups as lookups
from forgehand.links.addresses import Address, is_number

_OPENS = (
    "It opens owners, repositories, files, folders, commits, comparisons, issues, comments, pull requests, "
    "releases, wiki pages, CI runs and attachments. find_tools may have a tool for the rest"
)
# The site's own pages, which no owner may be named after.
_RESERVED = {
    *("-", "admin", "api", "assets", "attachments", "avatars", "explore", "issues", "login"),
    *("milestones", "notifications", "org", "pulls", "repo", "user"),
}
_LISTS = {
    "actions": "list_workflow_runs",
    "branches": "list_branches",
    "commits": "list_commits",
    "issues": "list_repo_issues",
    "labels": "list_labels",
    "milestones": "list_milestones",
    "pulls": "list_repo_pull_requests",
    "releases": "list_releases",
    "tags": "list_tags",
}
_FILTERS = (
    *("q", "type", "labels", "milestone", "project", "assignee", "poster"),
    *("workflow", "actor", "status", "page"),
)


async def forge_call(call: Call, address: Address) -> Delegation:
    forge = Forge.provide(call, address.instance.name)
    wanted = None
    match address.path:
        case ["attachments", uuid] | [_, _, "attachments", uuid]:
            wanted = forge.delegation("read_attachment_by_uuid", uuid=uuid)
        case [first, *_] if first in _RESERVED:
            pass
        case [owner] if not address.query.get("tab"):
            wanted = forge.delegation("get_owner", owner=owner)
        case [owner, name, *path]:
            wanted = await _in_repo(forge.repo(owner, name), path, address)
    if wanted is None:
        raise Unsupported("open_link cannot open that page of the forge", _OPENS)
    return wanted


async def _in_repo(repo: Repo, path: list[str], address: Address) -> Delegation | None:
    match path:
        case []:
            return repo.delegation("get_repo")
        case [name] if name in _LISTS:
            return _list(repo, name, address)
        case ["src" | "blob" | "tree" | "raw" | "media", *place] if place:
            return await _file_or_folder(repo, place, address.fragment, "get_file_contents")
        case ["blame", *place] if place:
            return await _file_or_folder(repo, place, address.fragment, "blame")
        case ["commits", *place]:
            commit, below = await lookups.commit_and_path(repo, place)
            return address.unfiltered(repo.delegation("list_commits", ref=commit, path=below or None), _FILTERS)
        case ["commit", name] | ["pulls", _, "commits", name]:
            return await _commit(repo, name, address.fragment)
        case ["compare", *refs] if refs:
            return await _comparison(repo, "/".join(refs))
        case ["issues" | "pulls" as kind, name, *tab]:
            return await _issue_or_pull(repo, kind, name, tab, address.fragment)
        case ["releases", "latest"]:
            return repo.delegation("get_release")
        case ["releases", "tag", *tag] if tag:
            return repo.delegation("get_release", tag="/".join(tag))
        case ["releases", "download", *tag, filename] if tag:
            return await lookups.release_asset(repo, "/".join(tag), filename)
        case ["wiki"]:
            return _wiki(repo, "Home", address)
        case ["wiki", _]:
            return _wiki(repo, address.encoded[-1], address)
        case ["actions", "runs", number, *job] if is_number(number):
            return await _run(repo, int(number), "/".join(job))
    return None


def _list(repo: Repo, name: str, address: Address) -> Delegation:
    listing = repo.delegation(_LISTS[name])
    if name in ("issues", "pulls", "milestones"):
        listing = listing.with_arguments(state=address.query.get("state"))
    if name == "issues":
        searched = listing.with_arguments(query=address.query.get("q"))
        return address.unfiltered(searched, [name for name in _FILTERS if name != "q"])
    return address.unfiltered(listing, _FILTERS)


async def _file_or_folder(repo: Repo, place: list[str], fragment: str, tool: str) -> Delegation:
    commit, path = await lookups.commit_and_path(repo, place)
    file = repo.delegation(tool, filepath=path, ref=commit)
    if not path:
        return repo.delegation("list_directory", path=None, ref=commit)
    lines = re.fullmatch(r"L([0-9]+)(?:C[0-9]+)?(?:-L?([0-9]+)(?:C[0-9]+)?)?", fragment, re.IGNORECASE)
    if lines:
        first, last = sorted((int(lines[1]), int(lines[2] or lines[1])))
        return file.with_arguments(start_line=first, end_line=last)
    entry = await Tree(repo, commit).entry(path)
    if entry and entry.type == "dir":
        return repo.delegation("list_directory", path=path, ref=commit)
    return file


async def _commit(repo: Repo, name: str, fragment: str) -> Delegation:
    sha = _without_diff_suffix(name)
    if digest := _file_digest(fragment):
        return repo.delegation("get_commit_diff", ref=sha, filepath=await lookups.file_of_commit(repo, sha, digest))
    if sha != name:
        return repo.delegation("get_commit_diff", ref=sha)
    return repo.delegation("get_commit", ref=sha)


async def _comparison(repo: Repo, refs: str) -> Delegation:
    separator = "..." if "..." in refs else ".."
    base, dots, head = refs.rpartition(separator)
    head = re.sub(f"^{re.escape(repo.owner)}(/{re.escape(repo.name)})?:", "", head, flags=re.IGNORECASE)
    if ":" in head:
        raise Unsupported("A comparison with a fork cannot be opened", "Open its pull request, or compare in the fork")
    tool = "get_diff" if dots == ".." else "compare_refs"
    if not base:
        base = (await repo.get(RawRepository)).default_branch
    return repo.delegation(tool, base=base, head=head)


async def _issue_or_pull(repo: Repo, kind: str, name: str, tab: list[str], fragment: str) -> Delegation | None:
    number = _without_diff_suffix(name)
    if not is_number(number):
        return None
    index = int(number)
    if comment := re.fullmatch(r"issuecomment-([0-9]{1,18})", fragment):
        return await lookups.comment(repo, index, int(comment[1]))
    if tab == ["files"] or (number != name and not tab):
        digest = _file_digest(fragment)
        filepath = await lookups.file_of_pull(repo, index, digest) if digest else None
        return repo.delegation("get_pull_request_diff", index=index, filepath=filepath)
    if tab == ["commits"]:
        return repo.delegation("list_pull_request_commits", index=index)
    if tab:
        return None
    if kind == "pulls" or kind_of(await fetch_issue(repo, index)) == "pr":
        return repo.delegation("get_pull_request_by_index", index=index)
    return repo.delegation("get_issue_by_index", index=index)


def _wiki(repo: Repo, encoded: str, address: Address) -> Delegation | None:
    # A hyphen stands for a space, unless the name ends in the marker ".-".
    if encoded.endswith(".-"):
        title = unquote_plus(encoded.removesuffix(".-"))
    else:
        title = unquote_plus(encoded.replace("-", " "))
    match address.query.get("action"):
        case "_pages":
            return repo.delegation("list_wiki_pages")
        case "_revision":
            return repo.delegation("list_wiki_revisions", page_title=title)
        case None | "_edit":
            return repo.delegation("get_wiki_page", page_title=title)
    return None


async def _run(repo: Repo, number: int, below: str) -> Delegation | None:
    job = re.fullmatch(r"jobs/([0-9]{1,18})(?:/attempt/([0-9]{1,9}))?(?:/logs)?", below)
    if below and not job:
        return None
    run_id = await lookups.run_id(repo, number)
    if not job:
        return repo.delegation("get_workflow_run", run_id=run_id)
    attempt = int(job[2]) if job[2] else None
    return repo.delegation("get_job_log", job_id=await lookups.job_id(repo, run_id, int(job[1]), attempt))


def _without_diff_suffix(name: str) -> str:
    return re.sub(r"\.(diff|patch)$", "", name)


def _file_digest(fragment: str) -> str | None:
    """A diff's anchor names a file by the SHA-1 of its path, and may go on to name a line."""
    found = re.match(r"diff-([0-9a-f]{40})", fragment)
    return found[1] if found else None
