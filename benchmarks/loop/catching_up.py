"""A day over 10 repositories and 3 projects."""

import base64
import re
from datetime import UTC, datetime, timedelta

from benchmarks.contenders import Server
from benchmarks.data import Writer
from forgehand.sandbox.gitea import Account
from tests.support.forge import SeededRepo
from tests.support.redmine import Board, RedmineServer
from tests.support.runner import eventually

write = Writer(11)


async def a_day(ask: Server, me: Account, other: Account, redmine: RedmineServer) -> None:
    """`me` and Redmine's manager should have no other work, or the reply holds that too."""
    wanted = []
    for number in range(10):
        repo = SeededRepo.create(other, {"a.txt": "a\n"}, name=f"daily-{number}")
        repo.share(me)
        wanted += _work_in(repo, me, number % 5)
    for _ in range(3):
        board = Board(redmine, redmine.add_project())
        for change, told in (({"status_id": 5}, "closed\tstatus: New → Closed"), ({"notes": "On it"}, "noted\t")):
            issue = board.add(subject=write.title())
            redmine.developer.api("PUT", f"/issues/{issue}", {"issue": change})
            wanted.append((f"{board.project['identifier']} #{issue}", f"{redmine.developer.name}\t{told}"))
    since = str(datetime.now(UTC).date() - timedelta(1))
    reply = await ask("call_read_tool", name="catch_up", arguments={"since": since})
    groups = {group.partition("\t")[0]: group for group in re.split(r"\n(?!\t)", reply)}
    missing = [(item, told) for item, told in wanted if told not in groups.get(item, "")]
    assert not missing and "left_out" not in reply and "[truncated" not in reply, (missing, reply)


def _work_in(repo: SeededRepo, me: Account, kind: int) -> list[tuple[str, str]]:
    """Each item, with what its rows must say."""
    at, other = f"{repo.owner}/{repo.name}", repo.account.login
    repo.api("POST", "/issues", {"title": write.title()})
    comment = repo.api("POST", "/issues/1/comments", {"body": write.prose(2)}, account=me)
    wanted = [(f"{at}#1", f"{other}\topened"), (f"{at}#1", f"{me.login}\tcommented\t{comment['id']}: ")]
    if kind == 0:
        repo.commit({"b.txt": "b\n"}, new_branch="work", message="Mend it")
        repo.api("POST", "/pulls", {"title": write.title(), "head": "work", "base": "main"})
        repo.api("POST", "/pulls/2/reviews", {"event": "APPROVED", "body": "Good"}, account=me)
        eventually(lambda: any(entry["ref_name"].endswith("work") for entry in repo.api("GET", "/activities/feeds")))
        return [*wanted, (f"{at}#2", f"{me.login}\tapproved"), (f"{at} branch work", "Mend it")]
    page = {"title": "Plan", "content_base64": base64.b64encode(b"Soon").decode()}
    method, path, body, item, event = [
        ("PATCH", "/issues/1", {"state": "closed"}, "#1", "closed"),
        ("PATCH", "/issues/1", {"assignees": [me.login]}, "#1", f"assigned\t{me.login}"),
        ("POST", "/releases", {"tag_name": "v1", "name": "First"}, " tag v1", "released"),
        ("POST", "/wiki/new", page, " wiki Plan", "edited"),
    ][kind - 1]
    repo.api(method, path, body)
    return [*wanted, (at + item, f"{other}\t{event}")]
