"""Lists a repository's attachments for a search. The lists of posts and releases name each one's files."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from forgehand.core.errors import Failure, Forbidden, NotFound
from forgehand.core.operations import Effect, operation
from forgehand.core.parallel import gather_limited
from forgehand.core.replies import Outsider
from forgehand.documents.many.findings import Findings
from forgehand.documents.many.listing import WITHHELD, Listed, Listing, cause_of
from forgehand.documents.many.searching import Wanted, search_files
from forgehand.forgejo.client import Repo
from forgehand.forgejo.records import RawAsset, RawComment, RawIssue, RawPost, RawRelease
from forgehand.forgejo.tools.attachments.files import remote_of
from forgehand.snapshot.downloads import RemoteFile


@operation(
    Effect.READ,
    words="find text word contents pdf logs documents assets",
    includes=("read_attachment", "read_attachment_by_uuid", "list_attachments"),
)
async def search_attachments(repo: Repo, wanted: Wanted) -> Findings:
    """Find a phrase inside all the files on a repository's issues, pull requests, comments and releases.

    Names each file that it could not search. To read on, pass read_attachment a hit's `on` and attachment_id.
    """
    return await search_files(repo.call, wanted, partial(_listing, repo))


async def _listing(repo: Repo) -> Listing:
    listing = Listing()
    places: dict[str, Callable[[Repo, Listing], Awaitable[None]]] = {
        "issues and pull requests": _add_issues,
        "comments": _add_comments,
        "releases": _add_releases,
    }

    async def refusal_of(place: str) -> Failure | None:
        try:
            await places[place](repo, listing)
        except (Forbidden, NotFound) as refusal:  # it may be switched off, or outside the token's scopes
            listing.not_listed.append(f"{place} ({cause_of(repo.call, refusal)})")
            return refusal
        return None

    refusals = [refusal for refusal in await gather_limited(refusal_of, places) if refusal]
    if len(refusals) == len(places):
        raise refusals[0]
    return listing


async def _add_issues(repo: Repo, listing: Listing) -> None:
    issues = await repo.get_all(RawIssue, "issues", state="all")
    for issue in issues:
        listing.files.extend(await _files_of(repo, issue, index=issue.number))
    if any(issue.pull_request for issue in issues):
        listing.not_listed.append("reviews (the API does not list their files)")


async def _add_comments(repo: Repo, listing: Listing) -> None:
    for comment in await repo.get_all(RawComment, "issues", "comments"):
        listing.files.extend(await _files_of(repo, comment, comment_id=comment.id))


async def _add_releases(repo: Repo, listing: Listing) -> None:
    for release in await repo.get_all(RawRelease, "releases"):
        listing.files += _as_members(repo, release.assets, {"release_id": release.id})


async def _files_of(repo: Repo, post: RawPost, **on: int) -> list[Listed]:
    """The forge does not say who attached a file, but only members can attach one to another's post."""
    if not post.assets:
        return []
    notes = repo.notes
    if not await notes.authors.of_post(await notes.places.repository(repo.full_name), post):
        return _as_members(repo, post.assets, on)
    return [Listed(on, asset.id, Outsider(asset.name), partial(_outsiders_file, repo, asset)) for asset in post.assets]


def _as_members(repo: Repo, assets: Sequence[RawAsset], on: dict[str, int]) -> list[Listed]:
    return [Listed(on, asset.id, asset.name, partial(remote_of, repo, asset)) for asset in assets]


def _outsiders_file(repo: Repo, asset: RawAsset) -> RemoteFile:
    if repo.call.reading.hides_outsiders:
        raise Forbidden(WITHHELD)
    return remote_of(repo, asset)
