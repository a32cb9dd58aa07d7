"""The forge's web pages name some things otherwise than its API does. These find the API's names."""

import hashlib
import math
from collections.abc import Iterable

from forgehand.core.errors import NotFound, Unsupported
from forgehand.core.replies import Delegation
from forgehand.core.untyped import Json
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.refs import commit_at, resolve_ref
from forgehand.forgejo.products import JOB_LOGS, RUNS
from forgehand.forgejo.tools.ci.actions import actions_of
from forgehand.forgejo.tools.pulls.reviews.reading import Review, stored_comments

_NAMESPACES = {"branch": ["heads"], "tag": ["tags"], "commit": []}


async def commit_and_path(repo: Repo, place: list[str]) -> tuple[str, str]:
    """Splits `branch/fix/login/src/a.py`, where only the repository's refs tell where the name ends."""
    kind = place[0] if place[0] in _NAMESPACES and place[1:] else None
    rest = "/".join(place[1:] if kind else place)
    first, _, path = rest.partition("/")
    for namespace in _NAMESPACES[kind] if kind else ["heads", "tags"]:
        # Every ref that starts so. Git cannot hold both `a` and `a/b`, so at most one fits.
        found = await repo.find("git", "refs", f"{namespace}/{first}") or []
        for ref in found if isinstance(found, list) else [found]:
            name, target = ref["ref"].split("/", 2)[2], ref["object"]
            if f"{rest}/".startswith(f"{name}/"):
                commit = target["sha"] if target["type"] == "commit" else await resolve_ref(repo, ref["ref"])
                return commit, rest[len(name) + 1 :]
    if kind in ("branch", "tag"):
        await repo.get()
        raise NotFound(f"{repo.full_name} has no {kind} that {rest!r} starts with", "It may have been deleted")
    return await resolve_ref(repo, first), path


async def comment(repo: Repo, index: int, comment_id: int) -> Delegation:
    """One anchor serves for a comment in the thread, a review, and a review's inline comment."""
    if not await repo.find("issues", "comments", comment_id) and await repo.find("pulls", index):
        reviews = await repo.get_all("pulls", index, "reviews")
        for review in reviews:
            if (review.get("html_url") or "").endswith(f"#issuecomment-{comment_id}"):
                return repo.delegation("get_pull_review", index=index, review_id=review["id"])
        for holder, inline in await stored_comments(repo, index, [Review.of(repo, index, one) for one in reviews]):
            if inline["id"] == comment_id:
                return repo.delegation(
                    "get_pull_review_comment", index=index, review_id=holder.id, comment_id=comment_id
                )
    return repo.delegation("get_issue_comment", comment_id=comment_id, index=index)


async def file_of_commit(repo: Repo, sha: str, digest: str) -> str:
    return _file_with(digest, (await commit_at(repo, sha, files=True)).get("files") or [])


async def file_of_pull(repo: Repo, index: int, digest: str) -> str:
    return _file_with(digest, await repo.get_all("pulls", index, "files"))


async def release_asset(repo: Repo, tag: str, filename: str) -> Delegation:
    release = await repo.find("releases", "tags", tag)
    if release is None:
        release = await (repo.get("releases", "latest") if tag == "latest" else repo.get("releases", "tags", tag))
    for asset in release.get("assets") or []:
        if asset["name"] == filename:
            return repo.delegation("read_attachment", release_id=release["id"], attachment_id=asset["id"])
    raise NotFound(f"The release {tag} has no asset {filename!r}", "get_release lists its assets")


async def run_id(repo: Repo, number: int) -> int:
    """Forgejo filters runs by number. Gitea has no such filter, so its pages, newest first, are bisected."""
    product = await repo.product()
    product.require(RUNS)
    page, low, high, pages = 1, 1, 1, None
    while low <= high:
        answer = await repo.get(
            "actions", "runs", run_number=number if product.is_forgejo else None, page=page, limit=50
        )
        runs = {_number_in_url(run): int(run["id"]) for run in answer.get("workflow_runs") or []}
        if number in runs:
            return runs[number]
        if not runs:
            break
        if pages is None:
            high = pages = math.ceil(answer["total_count"] / len(runs))
        low, high = (page + 1, high) if number < min(runs) else (low, page - 1)
        page = (low + high) // 2
    raise NotFound(f"{repo.full_name} has no run numbered {number}", "list_workflow_runs shows those it has")


async def job_id(repo: Repo, run: int, number: int, attempt: int | None) -> int:
    """Gitea tells each job's URL. Forgejo's URLs count a run's jobs from 0."""
    actions = await actions_of(repo)
    actions.product.require(JOB_LOGS)
    path = ("actions", "runs", run, "jobs")
    if actions.product.is_forgejo:
        jobs = dict(enumerate(sorted(await repo.get(*path) or [], key=lambda job: job["id"])))
    else:
        jobs = {_number_in_url(job): job for job in await repo.get_all(*path, key="jobs")}
    if number not in jobs:
        raise NotFound("The run has no such job", f"{repo.delegation('get_workflow_run', run_id=run)} lists its jobs")
    job = jobs[number]
    if attempt and job.get("attempt") and attempt != job["attempt"]:
        cause = f"The link is to attempt {attempt}, and only the latest, {job['attempt']}, can be opened"
        raise Unsupported(cause, f"Read that with {repo.delegation('get_job_log', job_id=job['id'])}")
    return int(job["id"])


def _number_in_url(item: Json) -> int:
    return int(item["html_url"].rpartition("/")[2])


def _file_with(digest: str, files: Iterable[Json]) -> str:
    for file in files:
        if hashlib.sha1(file["filename"].encode(), usedforsecurity=False).hexdigest() == digest:
            return str(file["filename"])
    raise NotFound("The file that the link points at is not in that diff", "Open it without the part from # on")
