"""The forge's web pages and its API name some things differently. These find the API's names."""

import hashlib
import math
from collections.abc import Iterable

from forgehand.core.errors import NotFound, Unsupported
from forgehand.core.records import Empty, Record, converted
from forgehand.core.replies import Delegation
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.refs import commit_at, resolve_ref
from forgehand.forgejo.products import JOB_LOGS, RUNS
from forgehand.forgejo.records import RawCommitFile, RawRelease, RawSha
from forgehand.forgejo.tools.ci.actions import actions_of
from forgehand.forgejo.tools.pulls.records import RawReview
from forgehand.forgejo.tools.pulls.reviews.reading import Review, stored_comments

_NAMESPACES = {"branch": ["heads"], "tag": ["tags"], "commit": []}


class RawRefTarget(RawSha, frozen=True):
    type: str = ""


class RawRef(Record, frozen=True):
    ref: str = ""
    object: RawRefTarget = RawRefTarget()


class RawRunOrJob(Record, frozen=True):
    id: int = 0
    html_url: str = ""
    attempt: int = 0

    @property
    def number_in_url(self) -> int:
        return int(self.html_url.rpartition("/")[2])


class RawRuns(Record, frozen=True):
    workflow_runs: list[RawRunOrJob] = []
    total_count: int = 0


async def commit_and_path(repo: Repo, place: list[str]) -> tuple[str, str]:
    """Splits `branch/fix/login/src/a.py`, where only the repository's refs tell where the name ends."""
    kind = None
    namespaces = ["heads", "tags"]
    if place[0] in _NAMESPACES and len(place) > 1:
        kind, *place = place
        namespaces = _NAMESPACES[kind]
    rest = "/".join(place)
    first, _, path = rest.partition("/")
    for namespace in namespaces:
        # Git cannot hold both `a` and `a/b`, so at most one fits.
        for ref in await _refs_starting_with(repo, f"{namespace}/{first}"):
            name = ref.ref.split("/", 2)[2]
            if f"{rest}/".startswith(f"{name}/"):
                return await _commit_of(repo, ref), rest[len(name) + 1 :]
    if kind in ("branch", "tag"):
        await repo.get(Empty)
        raise NotFound(f"{repo.full_name} has no {kind} that {rest!r} starts with", "It may have been deleted")
    return await resolve_ref(repo, first), path


async def _refs_starting_with(repo: Repo, prefix: str) -> list[RawRef]:
    answer = await repo.find(object, "git", "refs", prefix)
    if isinstance(answer, dict):  # a single exact match may come without a list
        return [converted(RawRef, answer)]
    return converted(list[RawRef], answer)


async def _commit_of(repo: Repo, ref: RawRef) -> str:
    if ref.object.type == "commit":
        return ref.object.sha
    return await resolve_ref(repo, ref.ref)


async def comment(repo: Repo, index: int, comment_id: int) -> Delegation:
    """The same anchor form is used for a comment in the thread, a review, and a review's inline comment."""
    in_thread = repo.delegation("get_issue_comment", comment_id=comment_id, index=index)
    if await repo.find(Empty, "issues", "comments", comment_id) or not await repo.find(Empty, "pulls", index):
        return in_thread
    reviews = await repo.get_all(RawReview, "pulls", index, "reviews")
    for review in reviews:
        if review.html_url.endswith(f"#issuecomment-{comment_id}"):
            return repo.delegation("get_pull_review", index=index, review_id=review.id)
    for holder, inline in await stored_comments(repo, index, [Review.of(repo, index, one) for one in reviews]):
        if inline.id == comment_id:
            return repo.delegation("get_pull_review_comment", index=index, review_id=holder.id, comment_id=comment_id)
    return in_thread


async def file_of_commit(repo: Repo, sha: str, digest: str) -> str:
    return _file_with(digest, (await commit_at(repo, sha, files=True)).files)


async def file_of_pull(repo: Repo, index: int, digest: str) -> str:
    return _file_with(digest, await repo.get_all(RawCommitFile, "pulls", index, "files"))


async def release_asset(repo: Repo, tag: str, filename: str) -> Delegation:
    release = await repo.find(RawRelease, "releases", "tags", tag)
    if release is None and tag == "latest":
        release = await repo.get(RawRelease, "releases", "latest")
    elif release is None:
        release = await repo.get(RawRelease, "releases", "tags", tag)  # raises an error that says what is missing
    for asset in release.assets:
        if asset.name == filename:
            return repo.delegation("read_attachment", release_id=release.id, attachment_id=asset.id)
    raise NotFound(f"The release {tag} has no asset {filename!r}", "get_release lists its assets")


async def run_id(repo: Repo, number: int) -> int:
    """Forgejo filters runs by number. Gitea has no such filter, so its pages, newest first, are bisected."""
    product = await repo.product()
    product.require(RUNS)
    run_number = None if product.has_github_actions_api else number
    page = low = high = 1
    pages = None
    while low <= high:
        answer = await repo.get(RawRuns, "actions", "runs", run_number=run_number, page=page, limit=50)
        runs = {run.number_in_url: run.id for run in answer.workflow_runs}
        if number in runs:
            return runs[number]
        if not runs:
            break
        if pages is None:
            high = pages = math.ceil(answer.total_count / len(runs))
        if number < min(runs):
            low = page + 1
        else:
            high = page - 1
        page = (low + high) // 2
    raise NotFound(f"{repo.full_name} has no run numbered {number}", "list_workflow_runs shows those it has")


async def job_id(repo: Repo, run: int, number: int, attempt: int | None) -> int:
    """Gitea gives each job's URL. Forgejo's URLs count a run's jobs from 0."""
    actions = await actions_of(repo)
    actions.product.require(JOB_LOGS)
    path = ("actions", "runs", run, "jobs")
    if actions.product.has_github_actions_api:
        jobs = {job.number_in_url: job for job in await repo.get_all(RawRunOrJob, *path, key="jobs")}
    else:
        in_order = sorted(await repo.get(list[RawRunOrJob], *path), key=lambda job: job.id)
        jobs = dict(enumerate(in_order))
    if number not in jobs:
        raise NotFound("The run has no such job", f"{repo.delegation('get_workflow_run', run_id=run)} lists its jobs")
    job = jobs[number]
    if attempt and job.attempt and attempt != job.attempt:
        cause = f"The link is to attempt {attempt}, and only the latest, {job.attempt}, can be opened"
        raise Unsupported(cause, f"Read that with {repo.delegation('get_job_log', job_id=job.id)}")
    return job.id


def _file_with(digest: str, files: Iterable[RawCommitFile]) -> str:
    for file in files:
        if hashlib.sha1(file.filename.encode(), usedforsecurity=False).hexdigest() == digest:
            return file.filename
    raise NotFound("The file that the link points at is not in that diff", "Open it without the part from # on")
