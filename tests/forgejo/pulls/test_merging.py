import asyncio
import itertools

import pytest

from forgehand.forgejo.products import RUNS
from forgehand.forgejo.tools.pulls import merge_requests
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer
from tests.support.runner import eventually

pytestmark = pytest.mark.anyio

NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def shared(developer, reviewer):
    """Three branches that leave `main`: `work` and `rival` change one line, and `aside` another file."""
    repo = SeededRepo.create(developer, {"a.txt": "one\n"})
    repo.share(reviewer)
    repo.commit({"a.txt": "two\n", "Keys/deploy.pem": "x\n"}, new_branch="work")
    repo.commit({"a.txt": "three\n"}, new_branch="rival")
    repo.commit({"b.txt": "b\n"}, new_branch="aside")
    return repo


@pytest.fixture
def propose(shared):
    """Opens a pull request between copies of two branches. Gives its arguments, head and base."""

    def open_pull(into="main", source="work", **protection):
        head, base = (f"{end}/{next(NUMBERS)}" for end in ("head", "base"))
        for new, old in ((head, source), (base, into)):
            shared.api("POST", "/branches", {"new_branch_name": new, "old_ref_name": old})
        if protection:
            shared.api("POST", "/branch_protections", {"rule_name": base, **protection})
        opened = shared.api("POST", "/pulls", {"title": "Change", "head": head, "base": base})
        return {**shared.address, "index": opened["number"]}, head, base

    return open_pull


@pytest.fixture
async def faults(connect, proxy, gitea, developer):
    faulty = proxy(gitea.url)
    return faulty, await connect(forge=(faulty.url, developer.token))


async def test_a_guarded_merge_waits_out_the_check(faults, shared, propose):
    (faulty, agent), (pull, head, base) = faults, propose()
    assert "not 0000000" in await agent.error("merge_pull_request", **pull, head_sha="0" * 7)
    assert "7 digits" in await agent.error("merge_pull_request", **pull, head_sha="main")
    shared.api("PATCH", "", {"has_pull_requests": True, "allow_rebase_explicit": False})
    assert "Allowed: merge, squash" in await agent.error("merge_pull_request", **pull, style="rebase-merge")
    faulty.on("POST", "/merge$", Answer(405, {"message": "Please try again later"}), times=2)
    options = {"head_sha": shared.head(head)[:7].upper(), "style": "squash", "title": "Two", "delete_branch": True}
    merged = await agent.json("merge_pull_request", **pull, **options, body="refs #7")
    assert (merged["outcome"], merged["merge_commit_sha"]) == ("merged", shared.head(base))
    assert shared.api("GET", f"/git/commits/{shared.head(base)}")["commit"]["message"].strip() == "Two\n\nrefs #7"
    assert head not in [branch["name"] for branch in shared.api("GET", "/branches")]
    assert "already merged" in await agent.error("merge_pull_request", **pull)


async def test_no_answer_passes_for_a_merge_and_a_lost_one_is_looked_up(faults, shared, propose):
    (faulty, agent), (pull, _, base) = faults, propose()
    for status, kind in [(405, "conflict"), (409, "conflict"), (403, "forbidden"), (500, "outcome unknown")]:
        faulty.on("POST", "/merge$", Answer(status, {"message": "Its own reason"}), times=1)
        error = await agent.error("merge_pull_request", **pull)
        assert error.startswith(kind)
        assert "Its own reason" in error
    faulty.on("POST", "/merge$", Answer(200), times=1)
    assert "is not merged" in await agent.error("merge_pull_request", **pull)
    faulty.on("POST", "/merge$", lambda request: None if request.forward().status == 200 else request.forward())
    assert (await agent.json("merge_pull_request", **pull))["merge_commit_sha"] == shared.head(base)


async def test_a_push_during_the_wait_is_not_merged(faults, shared, propose):
    (faulty, agent), (pull, head, base) = faults, propose()

    def push(request):
        shared.commit({"late.txt": "x\n"}, branch=head)
        return Answer(405, {"message": "Please try again later"})

    faulty.on("POST", "/merge$", push, times=1)
    assert "Read what was pushed" in await agent.error("merge_pull_request", **pull)
    assert shared.head(base) == shared.head("main")


async def test_a_branch_that_stays_is_told_with_the_merge(agent, shared, propose):
    pull, head, base = propose()
    shared.api("POST", "/branch_protections", {"rule_name": head})
    error = await agent.error("merge_pull_request", **pull, delete_branch=True)
    assert f"was merged as {shared.head(base)}, but its branch {head} was not deleted" in error


async def test_a_conflict_and_an_empty_pull_are_named(agent, propose, monkeypatch):
    monkeypatch.setattr(merge_requests, "CHECKING_SECONDS", 0.3)
    for (pull, _, _), reason in [(propose("rival"), "it conflicts"), (propose("aside", "main"), "no commit that")]:
        assert reason in " ".join((await agent.json("get_pull_request_by_index", **pull))["merge_blockers"])
        assert reason in await agent.error("merge_pull_request", **pull)
    assert "is unchanged" in await agent.error("update_pull_request_branch", **pull | {"index": pull["index"] - 1})


@pytest.mark.parametrize("style", ["merge", "rebase"])
async def test_a_pull_that_is_behind_is_brought_up_to_date(agent, shared, propose, style):
    pull, head, _ = propose("aside", block_on_outdated_branch=True)
    assert "it is behind the base branch" in (await agent.json("get_pull_request_by_index", **pull))["merge_blockers"]
    updated = await agent.json("update_pull_request_branch", **pull, style=style)
    assert (updated["head_sha"], updated["previous_sha"]) == (shared.head(head), shared.head("work"))
    assert len(shared.api("GET", f"/git/commits/{shared.head(head)}")["parents"]) == (2 if style == "merge" else 1)
    assert "already up to date" in await agent.text("update_pull_request_branch", **pull)


async def test_each_rule_that_is_told_is_one_that_the_forge_enforces(agent, shared, propose):
    pull, _, base = propose(protected_file_patterns="*; docs/**;keys/*.{pem,key}")

    async def told():
        eventually(lambda: shared.api("GET", f"/pulls/{pull['index']}")["mergeable"])
        overview = await agent.json("get_pull_request_by_index", **pull)
        return overview.get("merge_blockers"), overview.get("merge_caveat")

    assert "protected files" in await agent.error("merge_pull_request", **pull)
    assert await told() == (["it changes the protected file Keys/deploy.pem"], None)

    pull, _, base = propose(block_on_official_review_requests=True, require_signed_commits=True)
    rule = f"/branch_protections/{base.replace('/', '%2F')}"
    assert "sign" in await agent.error("merge_pull_request", **pull)
    assert "signed commits" in (await told())[1]
    shared.api("PATCH", rule, {"require_signed_commits": False})
    await agent.json("add_pull_reviewers", **pull, reviewers=["reviewer"])
    assert "it awaits the review of reviewer" in await agent.error("merge_pull_request", **pull)
    await agent.json("remove_pull_reviewers", **pull, reviewers=["reviewer"])
    first = shared.api("POST", "/issues", {"title": "First"})["number"]
    shared.api("POST", f"/issues/{pull['index']}/dependencies", {**shared.address, "index": first})
    error = await agent.error("merge_pull_request", **pull)
    assert error.startswith("conflict")
    assert f"it depends on developer/{shared.name}#{first}" in error


async def test_scheduled_is_not_merged_and_can_be_cancelled(agent, shared, propose):
    pull, head, base = propose(enable_status_check=True, status_check_contexts=["ci"])
    assert "required check ci: missing" in await agent.error("merge_pull_request", **pull)
    pinned = {"when_checks_pass": True, "head_sha": shared.head(head)}
    assert "cannot guard" in await agent.error("merge_pull_request", **pull, **pinned)
    assert (await agent.json("merge_pull_request", **pull, when_checks_pass=True))["outcome"] == "scheduled"
    assert "is already scheduled" in await agent.error("merge_pull_request", **pull, when_checks_pass=True)
    assert (await agent.json("cancel_scheduled_merge", **pull))["outcome"] == "unscheduled"
    assert "no scheduled merge" in await agent.error("cancel_scheduled_merge", **pull)
    assert shared.head(base) == shared.head("main")


async def test_a_blocker_outside_allow_counts_but_is_not_named(connect, gitea, developer, shared, propose):
    (pull, _, _), outside = propose(), SeededRepo.create(developer)
    outside.api("POST", "/issues", {"title": "First"})
    shared.api("POST", f"/issues/{pull['index']}/dependencies", {**outside.address, "index": 1})
    agent = await connect(forge=(gitea.url, developer.token), allow=f"{shared.owner}/{shared.name}")
    blockers = (await agent.json("get_pull_request_by_index", **pull))["merge_blockers"]
    assert "it depends on an issue in a hidden repository" in blockers
    assert outside.name not in await agent.error("merge_pull_request", **pull)


async def test_objections_that_no_rule_enforces_are_told(agent, shared, propose, reviewer, product):
    pull, head, _ = propose(source="aside")
    shared.api("POST", f"/statuses/{shared.head(head)}", {"context": "lint", "state": "failure"})
    shared.api("POST", f"/pulls/{pull['index']}/reviews", {"event": "REQUEST_CHANGES", "body": "No"}, account=reviewer)
    for _ in range(150):  # the forge checks a new pull request in the background
        if (overview := await agent.json("get_pull_request_by_index", **pull)).get("can_merge"):
            break
        await asyncio.sleep(0.2)
    assert "reviewer requested changes and the check lint failed, so merge_pull_request needs" in overview["note"]
    note = (await agent.json("get_ci_failures", **pull))["note"]
    assert ("no log" if product.has(RUNS) else "no API for workflow runs") in note


def report(repo, branch, **states):
    for context, state in states.items():
        repo.api("POST", f"/statuses/{repo.head(branch)}", {"context": context, "state": state})


def review(repo, pull, account, event):
    return repo.api("POST", f"/pulls/{pull['index']}/reviews", {"event": event, "body": "So"}, account=account)["id"]


@pytest.fixture
def own_commit(shared):
    """A branch whose checks no other test shares."""
    name = f"own-{next(NUMBERS)}"
    shared.commit({name: "x\n"}, new_branch=name)
    return name


async def test_objections_stop_a_merge_unless_they_are_ignored(agent, own_commit, shared, propose, reviewer):
    pull, head, base = propose(source=own_commit)
    report(shared, head, lint="failure", unit="error", docs="success")
    review(shared, pull, reviewer, "REQUEST_CHANGES")
    review(shared, pull, reviewer, "COMMENT")
    for when_checks_pass in (False, True):
        error = await agent.error("merge_pull_request", **pull, when_checks_pass=when_checks_pass)
        assert "reviewer requested changes; the checks lint, unit failed" in error
    assert shared.head(base) == shared.head("main")
    assert (await agent.json("merge_pull_request", **pull, ignore_checks=True))["merge_commit_sha"] == shared.head(base)


async def test_objections_that_are_settled_stop_nothing(agent, own_commit, shared, propose, reviewer, gitea):
    pull, head, _ = propose(source=own_commit)
    report(shared, head, lint="failure")
    report(shared, head, lint="success", slow="pending")
    review(shared, pull, reviewer, "REQUEST_CHANGES")
    review(shared, pull, reviewer, "APPROVED")
    dismissed = review(shared, pull, gitea.admin, "REQUEST_CHANGES")
    shared.api("POST", f"/pulls/{pull['index']}/reviews/{dismissed}/dismissals", {"message": "Done"})
    assert (await agent.json("merge_pull_request", **pull))["outcome"] == "merged"


async def test_a_check_that_fails_during_the_wait_stops_the_merge(faults, own_commit, shared, propose):
    (faulty, agent), (pull, head, base) = faults, propose(source=own_commit)

    def fail(request):
        report(shared, head, lint="failure")
        return Answer(405, {"message": "Please try again later"})

    faulty.on("POST", "/merge$", fail, times=1)
    assert "the check lint failed" in await agent.error("merge_pull_request", **pull)
    assert shared.head(base) == shared.head("main")


async def test_a_schedule_leaves_to_the_forge_only_what_it_waits_for(agent, own_commit, shared, propose, reviewer):
    pull, head, base = propose(
        source=own_commit, enable_status_check=True, status_check_contexts=["c*"], block_on_rejected_reviews=True
    )
    schedule = {**pull, "when_checks_pass": True}
    review(shared, pull, reviewer, "REQUEST_CHANGES")
    report(shared, head, ci="failure", lint="failure")
    assert "was not merged: the check lint failed" in await agent.error("merge_pull_request", **schedule)
    report(shared, head, lint="pending")
    assert "does not require the check lint" in await agent.error("merge_pull_request", **schedule)
    assert "no scheduled merge" in await agent.error("cancel_scheduled_merge", **pull)
    assert (await agent.json("merge_pull_request", **schedule, ignore_checks=True))["outcome"] == "scheduled"
    await agent.json("cancel_scheduled_merge", **pull)
    report(shared, head, lint="success")
    assert (await agent.json("merge_pull_request", **schedule))["outcome"] == "scheduled"
    assert "required check c*: failure" in await agent.error("merge_pull_request", **pull, ignore_checks=True)
    assert shared.head(base) == shared.head("main")


async def test_a_pull_that_is_being_checked_is_not_called_blocked(faults, propose):
    faulty, agent = faults
    faulty.on("GET", r"/pulls/\d+$", lambda request: Answer.of_json(request.forward().json() | {"mergeable": False}))
    for into in ("main", "aside"):
        overview = await agent.json("get_pull_request_by_index", **propose(into)[0])
        assert "can_merge" not in overview and "merge_blockers" not in overview
        assert overview["merge_caveat"].endswith("not known yet: the forge is still checking it")
    assert (await agent.json("get_pull_request_by_index", **propose("rival")[0]))["can_merge"] is False


async def test_a_failure_of_the_forge_is_told_as_not_merged_and_a_rebase_is_tried_again(faults, shared, propose):
    (faulty, agent), (pull, _, base) = faults, propose("aside")
    failed = Answer(500, {"message": "", "url": f"{faulty.url}/api/swagger"})
    faulty.on("POST", "/merge$", failed, times=1)
    error = await agent.error("merge_pull_request", **pull)
    assert error.startswith("unavailable") and "was not merged, and its base is unchanged" in error

    def move_the_base(request):
        shared.commit({"moved.txt": "x\n"}, branch=base)
        return failed

    faulty.on("POST", "/merge$", move_the_base, times=1)
    assert (await agent.error("merge_pull_request", **pull, style="rebase")).startswith("outcome unknown")
    faulty.on("POST", "/merge$", failed, times=1)
    assert (await agent.json("merge_pull_request", **pull, style="rebase"))["merge_commit_sha"] == shared.head(base)


@pytest.mark.parametrize("style", ["rebase", "rebase-merge"])
async def test_a_rebase_just_after_the_base_moved_is_a_rebase(agent, shared, propose, style):
    shared.api("PATCH", "", {"has_pull_requests": True, "allow_rebase_explicit": True})
    pull, _, base = propose()
    eventually(lambda: shared.api("GET", f"/pulls/{pull['index']}")["mergeable"])
    moved = shared.commit({"moved.txt": "x\n"}, branch=base)
    merged = await agent.json("merge_pull_request", **pull, style=style)
    rebased = shared.api("GET", f"/git/commits/{merged['merge_commit_sha']}")
    if style == "rebase-merge":
        rebased = shared.api("GET", f"/git/commits/{rebased['parents'][1]['sha']}")
    assert [parent["sha"] for parent in rebased["parents"]] == [moved]
