"""Mixes our writes, another user's writes and undos, and compares the forge with a model after each undo."""

import os
import random

import pytest

from tests.support.forge import SeededRepo

ROUNDS = int(os.environ.get("FORGEHAND_TEST_ROUNDS", "1"))
STEPS = 50
ISSUES = (1, 2)
OUR_LABELS = ["a", "b", "c"]
THEIR_LABELS = ["x", "y"]


class Run:
    def __init__(self, agent, repo, other, seed):
        self.agent, self.repo, self.other, self.random = agent, repo, other, random.Random(seed)
        names = OUR_LABELS + THEIR_LABELS
        self.ids = {name: repo.api("POST", "/labels", {"name": name, "color": "#ff0000"})["id"] for name in names}
        for _ in ISSUES:
            repo.api("POST", "/issues", {"title": "First", "body": "First"})
        self.model = self.held()
        self.changes = []  # each has its id, and for each place the values before and after
        self.theirs = {}  # what the other user wrote, and no later call of ours has replaced

    def held(self):
        values = {}
        for index in ISSUES:
            issue = self.repo.api("GET", f"/issues/{index}")
            values |= {(index, name): issue[name] for name in ("title", "body")}
            values[index, "labels"] = {label["name"] for label in issue["labels"]}
            values[index, "comments"] = {one["body"] for one in self.repo.api("GET", f"/issues/{index}/comments")}
        return values

    async def our_write(self, text):
        indexes = self.random.sample(ISSUES, self.random.randint(1, 2))
        argument = self.random.choice(["title", "body", "labels", "add_labels", "remove_labels", "comment"])
        name = {"add_labels": "labels", "remove_labels": "labels", "comment": "comments"}.get(argument, argument)
        value = [self.random.choice(OUR_LABELS)] if name == "labels" else text
        written = {}
        for index in indexes:
            before = after = self.model[index, name]
            match argument:
                case "add_labels":
                    after = before | {*value}
                case "remove_labels":
                    after = before - {*value}
                case "comment":
                    after = before | {text}
                case _:
                    after = {*value} if name == "labels" else text
                    self.theirs.pop((index, name), None)
            if name == "body":
                await self.agent.text("get_issue_by_index", **self.repo.address, index=index)
            written[index, name] = before, after
            self.model[index, name] = after
        await self.agent.text("update_issues", **self.repo.address, indexes=indexes, **{argument: value})
        (row,) = (await self.agent.json("list_my_changes", limit=1))["items"]
        self.changes.append((row["id"], argument != name, written))

    async def their_write(self, text):
        index = self.random.choice(ISSUES)
        name = self.random.choice(["title", "body", "labels", "comments"])
        path, place = f"/issues/{index}", (index, name)
        if name in ("title", "body"):
            self.repo.api("PATCH", path, {name: text}, account=self.other)
            self.model[place] = self.theirs[place] = text
            return
        member = self.random.choice(THEIR_LABELS) if name == "labels" else text
        body = {"labels": [self.ids[member]]} if name == "labels" else {"body": text}
        self.repo.api("POST", f"{path}/{name}", body, account=self.other)
        self.model[place] = self.model[place] | {member}
        self.theirs[place] = self.theirs.get(place, set()) | {member}

    async def undo(self, text):
        if not self.changes:
            return
        change_id, is_by_member, written = self.changes.pop(self.random.choice([-1, -1, 0]))
        is_all_undone = True
        for place, (before, after) in written.items():
            now = self.model[place]
            if is_by_member:
                self.model[place] = (now - (after - before)) | (before - after)
            elif now == after:
                self.model[place] = before
            elif before not in (now, after):
                is_all_undone = False
        result = await self.agent.json_client.call_tool("undo_change", {"change_id": change_id})
        assert ("changed since" not in result.content[0].text) == is_all_undone, result.content[0].text
        held = self.held()
        for place, value in self.theirs.items():
            assert value <= held[place] if isinstance(value, set) else value == held[place]
        assert held == self.model


@pytest.mark.parametrize("seed", range(ROUNDS))
async def test_no_undo_loses_another_users_write(agent, developer, reviewer, seed):
    repo = SeededRepo.create(developer)
    repo.share(reviewer)
    run = Run(agent, repo, reviewer, seed)
    for step in range(STEPS):
        await run.random.choice([run.our_write, run.their_write, run.undo])(f"Text {step}")
    while run.changes:
        await run.undo("")
