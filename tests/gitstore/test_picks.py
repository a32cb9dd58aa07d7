"""Seeded picks and reverts, beside `git cherry-pick -x` and `git revert` in a working copy."""

import os
import random
import re

import pytest

from forgehand.core.errors import Unsupported
from forgehand.gitstore.merging.picks import originals, replay_each
from forgehand.gitstore.objects import FILE, Person
from tests.gitstore.benches import Bench, unlabelled
from tests.gitstore.scenes import changed_at_random, random_tree

ROUNDS = int(os.environ.get("FORGEHAND_TEST_ROUNDS", 4))
ME = Person("Me", "me@example.org")
AUTHORS = ["Ann <ann@example.org>", "Bob Roe Jr. <bob@example.org>", "Jürgen, O'Neil <>", '"Quoted" <q@example.org>']
SUBJECTS = ["Mend it", "fix: Größe", "  indented", "Two\nlines", "\n\nLate", "# 7 is no comment", 'Say "no"  ', "Dos\r"]
PARAGRAPHS = [
    "Some prose.  \n\tAnd more",
    "Signed-off-by: Ann <ann@example.org>",
    "Refs: #7\nReviewed-by: Bob\n  folded",
    "Prose\nRefs: #7",
    "Prose\nmore prose\nSigned-off-by: Ann <ann@example.org>",
    "(cherry picked from commit 0123456789012345678901234567890123456789)",
    "---\nKey: value",
    "# a comment",
    "https://example.org/7",
    "\n\nAfter a gap\u00a0",
]
ENCODINGS = [(None, "utf-8"), (None, "utf-8"), ("ISO-8859-1", "latin-1"), (None, "latin-1")]


@pytest.fixture
async def bench(tmp_path):
    return await Bench.start(tmp_path)


def described_at_random(pick):
    declared, actual = pick.choice(ENCODINGS)
    message = "\n\n".join([pick.choice(SUBJECTS), *pick.sample(PARAGRAPHS, pick.randrange(3))])
    message += pick.choice(["\n", "\n", "", "\n\n"])
    author = f"{pick.choice(AUTHORS)} {pick.randrange(10**9, 2 * 10**9)} {pick.choice(['+0000', '-0330', '+1245'])}"
    return {"message": message.encode(actual), "author": author.encode(actual), "encoding": declared}


def stored(bench, onto, tip, *, backwards):
    """Each new commit's bytes, without what depends on the clock."""
    commits = []
    for sha in bench.line("rev-list", f"{onto}..{tip}").split():
        header, _, message = bench.git("cat-file", "commit", sha).partition(b"\n\n")
        header = re.sub(rb"\nparent \w+", b"", header)
        header = re.sub(rb"(?m)^(%b .*>).*" % (b"\\w+" if backwards else b"committer"), rb"\1", header)
        commits.append((header, message))
    return commits


async def compare(bench, onto, shas, *, backwards):
    """True if git applied them all."""
    bench.check_out(onto)
    command = ["revert", "--no-edit"] if backwards else ["cherry-pick", "-x"]
    unmerged, has_failed = set(), False
    for sha in reversed(shas) if backwards else shas:
        result = bench.run(*command, "--mainline=1", sha)
        unmerged, has_failed = bench.unmerged(), b"CONFLICT" in result.stdout
        if has_failed:
            break
        if result.returncode:  # it changes nothing
            bench.git("reset", "--hard")
    commits = await originals(bench.store.git, "--no-walk=unsorted", *shas)
    try:
        replayed = await replay_each(bench.store, onto, commits, ME, backwards=backwards)
    except Unsupported:
        assert has_failed
        return False
    assert {unlabelled(path) for path in (replayed.conflict[1].conflicts if replayed.conflict else [])} == unmerged
    assert stored(bench, onto, replayed.tip, backwards=backwards) == stored(bench, onto, "HEAD", backwards=backwards)
    return not has_failed


@pytest.mark.parametrize("backwards", [False, True])
async def test_trees_and_conflicts_are_gits(bench, backwards):
    outcomes = set()
    for number in range(ROUNDS * 2):
        pick = random.Random(number)
        trees = [random_tree(pick)]
        line = [bench.commit(trees[0])]
        for _ in range(pick.randrange(1, 3)):
            trees.append(changed_at_random(pick, trees[-1]))
            line.append(bench.commit(trees[-1], line[-1], **described_at_random(pick)))
        at = -1 if backwards else 0
        onto = bench.commit(changed_at_random(pick, trees[at]), line[at])
        outcomes.add(await compare(bench, onto, line[1:], backwards=backwards))
    assert outcomes == {True, False}


@pytest.mark.parametrize("backwards", [False, True])
async def test_messages_and_authors_are_gits(bench, backwards):
    pick = random.Random(1)
    start, side = bench.commit({}), bench.commit({}, message=b"Side")
    for _ in range(ROUNDS):
        tree, line = {}, [start]
        for number in range(6):
            tree[f"file{number}"] = (FILE, b"%d\n" % number)
            parents = [line[-1], side] if pick.random() < 0.2 else [line[-1]]
            line.append(bench.commit(tree, *parents, **described_at_random(pick)))
        assert await compare(bench, line[-1] if backwards else start, line[1:], backwards=backwards)


@pytest.mark.parametrize(
    ("subject", "expected"),
    [(b'Revert "Mend"', b'Reapply "Mend"'), (b'Revert "Revert "Mend""', b'Revert "Revert "Revert "Mend"""')],
)
async def test_a_revert_of_a_revert_is_worded_as_by_a_current_git(bench, subject, expected):
    sha = bench.commit({"a": (FILE, b"a\n")}, bench.commit({}), message=subject)
    replayed = await replay_each(bench.store, sha, await originals(bench.store.git, "-1", sha), ME, backwards=True)
    assert bench.git("log", "-1", "--format=%s", replayed.tip).strip() == expected
