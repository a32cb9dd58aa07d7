"""Pull requests."""

import asyncio
from dataclasses import dataclass, replace
from typing import Self

from forgehand.core.arguments import Id
from forgehand.core.operation import Effect, operation
from forgehand.core.paging import Paging
from forgehand.core.replies import Page, json_only
from forgehand.core.resources import MOST_EMBEDDED, with_short_lists
from forgehand.forgejo import uris
from forgehand.forgejo.client import Json, Repo, login
from forgehand.forgejo.comments import all_comments
from forgehand.forgejo.issues import Issue
from forgehand.forgejo.mergeability import MergeRules
from forgehand.forgejo.numbering import below, fetch_issue, fetch_pull
from forgehand.forgejo.reviews import InlineComment, Review, inline_comments, reviews_and_awaited
from forgehand.forgejo.statuses import Check, checks_on, overall_state

# The forge computes the whole diff again for each page of files.
FILES_IN_OVERVIEW = 200


@dataclass(frozen=True)
class BranchTip:
    ref: str | None
    sha: str | None
    repo: str | None  # only where it is a fork

    @classmethod
    def of(cls, repo: Repo, tip: Json) -> Self:
        home = (tip.get("repo") or {}).get("full_name") or repo.full_name
        return cls(tip.get("ref"), tip.get("sha"), None if home.casefold() == repo.full_name.casefold() else home)


@dataclass(frozen=True)
class ChangedFile:
    path: str
    status: str | None
    additions: int
    deletions: int
    from_path: str | None

    @classmethod
    def of(cls, file: Json) -> Self:
        return cls(
            path=file["filename"],
            status=file.get("status"),
            additions=file.get("additions", 0),
            deletions=file.get("deletions", 0),
            from_path=file.get("previous_filename"),
        )


@dataclass(frozen=True, kw_only=True)
class PullRequest(Issue):
    head: BranchTip
    base: BranchTip
    merged_by: str | None
    merge_commit_sha: str | None
    requested_reviewers: list[str]
    ci: str
    can_merge: bool
    merge_blockers: list[str]
    merge_caveat: str | None
    files: Page[ChangedFile]
    checks: Page[Check]
    recent_reviews: Page[Review]
    inline_comments: Page[InlineComment]
    mergeable: bool = json_only()  # the forge's word: no conflict, and no draft
    merged: bool = json_only()
    draft: bool = json_only()
    head_commit_uri: str = json_only()
    status_uri: str = json_only()


def _as_resource(pull: PullRequest) -> PullRequest:
    inline = pull.inline_comments
    if len(inline.items) > MOST_EMBEDDED:
        by_age = sorted(inline.items, key=lambda comment: comment.id)
        everything = inline.rest(1).but(page=None, limit=None)
        inline = replace(Page.newest(by_age, everything), total=inline.total)
    shortened: PullRequest = with_short_lists(replace(pull, inline_comments=inline))
    return shortened


@operation(Effect.READ, listed=True, resource=replace(uris.PULL, view=_as_resource))
async def get_pull_request_by_index(repo: Repo, index: Id) -> PullRequest:
    """Get all of a pull request but its diff: files, reviews, inline threads, comments, CI, and what blocks a merge."""
    pull = await fetch_pull(repo, index)
    sha = pull["head"]["sha"]
    first_files = Paging(repo.next("list_pull_request_files", index=index), asked_limit=FILES_IN_OVERVIEW)

    async def reviewed() -> tuple[list[Review], list[str], list[InlineComment]]:
        reviews, awaited = await reviews_and_awaited(repo, index)
        return reviews, awaited, await inline_comments(repo, index, reviews)

    issue, comments, files, (reviews, awaited, inline), checks, rules = await asyncio.gather(
        fetch_issue(repo, index),  # only this form has the attachments
        all_comments(repo, index),
        list_pull_request_files(repo, index, first_files),
        reviewed(),
        checks_on(repo, sha),
        MergeRules.load(repo, pull),
    )
    blockers = rules.blockers(reviews, checks)
    teams = [f"team {team['name']}" for team in pull.get("requested_reviewers_teams") or [] if team]
    return PullRequest(
        **vars(Issue.of(repo, issue, comments)),
        head=BranchTip.of(repo, pull["head"]),
        base=BranchTip.of(repo, pull["base"]),
        merged_by=login(pull.get("merged_by")),
        merge_commit_sha=pull.get("merge_commit_sha") if pull.get("merged") else None,
        requested_reviewers=awaited + teams,
        ci=overall_state(checks),
        can_merge=not blockers,
        merge_blockers=blockers,
        merge_caveat=rules.caveat,
        files=files,
        checks=Paging(repo.next("get_commit_statuses", ref=sha)).filling().slice(checks),
        recent_reviews=Page.newest(reviews, repo.next("list_pull_reviews", index=index)),
        inline_comments=Paging(repo.next("list_pull_review_comments", index=index)).filling().slice(inline),
        mergeable=bool(pull.get("mergeable")),
        merged=bool(pull.get("merged")),
        draft=bool(pull.get("draft")),
        head_commit_uri=repo.uri(uris.COMMIT, sha=sha),
        status_uri=repo.uri(uris.STATUS, sha=sha),
    )


@operation(Effect.READ, listed=True)
async def list_pull_request_files(repo: Repo, index: Id, paging: Paging) -> Page[ChangedFile]:
    """List the files that a pull request changes, with counts of lines."""
    files = repo.page("pulls", index, "files", paging=paging.filling(), view=ChangedFile.of)
    return await below(repo, "pr", index, files)
