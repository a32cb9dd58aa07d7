"""Seeded conflicts of every kind, settled with every choice, beside git in a working copy."""

import os
import random
import re

import pytest

from forgehand.core.errors import Conflict, InvalidInput, Unsupported
from forgehand.forgejo.tools.pulls.resolutions import HunkChoice, Resolution, resolved_tree
from forgehand.gitstore.merging.hunks import with_usual_markers
from forgehand.gitstore.merging.merges import merge
from forgehand.gitstore.merging.versions import versions_of
from forgehand.gitstore.objects import FILE
from tests.gitstore.benches import Bench, unlabelled
from tests.gitstore.scenes import KINDS, LFS, SIDES, TYPED, Scenes, changed_at_random, pointer, random_tree

ROUNDS = int(os.environ.get("FORGEHAND_TEST_ROUNDS", 4))
MARKER = re.compile(rb"[<|=>]{38}")


@pytest.fixture
async def bench(tmp_path):
    return await Bench.start(tmp_path)


def committed(bench, scene, extra):
    parents = [bench.commit(scene.base | extra)]
    if scene.crossed:
        parents = [bench.commit(tree | extra, *parents) for tree in scene.crossed]
    return bench.commit(scene.ours | extra, *parents), bench.commit(scene.theirs | extra, *reversed(parents))


def attributes(line):
    return {
        ".gitattributes": (FILE, f"*.f {line}\n".encode()),
        "sub/stays": (FILE, b"1"),
        "sub/deep/stays": (FILE, b"2"),
    }


async def merged_like_git(bench, ours, theirs):
    """Has the same conflicts as `git merge`, and outside them the same files."""
    bench.check_out(ours)
    by_git = bench.run("merge", "--no-commit", "--no-ff", theirs)
    merged = await merge(bench.store, ours, theirs)
    assert {unlabelled(path) for path in merged.conflicts} == bench.unmerged()
    assert bool(merged.conflicts) == bool(by_git.returncode), by_git
    staged = re.findall(r"(\d+) (\w+) 0\t([^\0]*)\0", bench.git("ls-files", "--stage", "-z").decode())
    held = re.findall(r"(\d+) \w+ (\w+)\t([^\0]*)\0", bench.git("ls-tree", "-r", "-z", merged.tree).decode())
    assert [row for row in held if row[2] not in merged.conflicts] == staged
    return merged


async def settled(bench, merged, choice):
    """The files after one choice for all that conflict. None if it is refused."""
    resolutions = []
    for path, file in merged.conflicts.items():
        sides = [side for side in SIDES if side in file.stages]
        if choice in SIDES or choice == "delete":
            resolutions.append(Resolution(path, choice))
        elif not sides:
            resolutions.append(Resolution(path, "delete"))
        elif choice == "text":
            count = len((await versions_of(bench.store.git, merged, file)).hunks) or 1
            resolutions.append(Resolution(path, hunks=[HunkChoice(text=TYPED)] * count))
        elif choice == "moved":
            resolutions.append(Resolution(path, sides[0], new_path="moved.f"))
        else:
            resolutions.append(Resolution(path, choice))
    try:
        return bench.files(await resolved_tree(bench.store, merged, resolutions))
    except (InvalidInput, Conflict):
        return None


def as_added(bench, scenes, files):
    """What `git add` makes of those files in the working copy."""
    added = {}
    for path, (mode, data) in files.items():
        (bench.folder / path).write_bytes(data)
        bench.git("--literal-pathspecs", "add", "--", path)
        added[path] = (mode, pointer(data) if scenes.attribute == LFS else bench.git("cat-file", "blob", f":0:{path}"))
    return added


@pytest.mark.parametrize("kind", KINDS)
async def test_each_choice_gives_what_its_words_say(bench, kind):
    for number in range(max(ROUNDS // 2, 1)):
        scenes = Scenes(random.Random(f"{kind} {number}"))
        scene, extra = getattr(scenes, kind)(), attributes(scenes.attribute)
        merged = await merged_like_git(bench, *committed(bench, scene, extra))
        assert any(scene.kind in file.kinds for file in merged.conflicts.values()), number
        for choice in dict.fromkeys([*SIDES, "both", "text", *scene.intended]):
            files, intended = await settled(bench, merged, choice), scene.intended.get(choice)
            if choice in scene.unchecked:
                assert not any(MARKER.search(data) for _, data in (files or {}).values()), (number, choice)
                continue
            if choice == "text" and intended and kind == "content":
                intended = as_added(bench, scenes, intended)
            elif choice == "text" and scenes.attribute == "text=auto":
                continue  # whether git keeps CRLF then depends on what it has staged under the name
            assert files == (None if intended is None else intended | extra), (number, choice)
        assert (await settled(bench, merged, "delete")).keys().isdisjoint(merged.conflicts)


@pytest.mark.parametrize("attribute", ["", "text", "text eol=crlf", "text=auto", "-text", LFS])
async def test_typed_content_is_stored_as_git_adds_it(bench, attribute):
    scenes = Scenes(random.Random(attribute), attribute)
    merged = await merged_like_git(bench, *committed(bench, scenes.content(), attributes(attribute)))
    tree = await resolved_tree(bench.store, merged, [Resolution(scenes.a, content="one\r\ntwo\r\n")])
    expected = as_added(bench, scenes, {scenes.a: (scenes.mode, b"one\r\ntwo\r\n")})
    assert bench.files(tree) == expected | attributes(attribute)
    assert list(bench.store.lfs_data.values()) == [b"one\r\ntwo\r\n"] * (attribute == LFS)


@pytest.mark.parametrize("kind", ["content", "renamed_content", "add_add", "criss_cross"])
async def test_a_union_is_gits_own(bench, kind):
    for number in range(max(ROUNDS // 2, 1)):
        scenes = Scenes(random.Random(f"{kind} {number}"), "merge=union")
        scenes.modes = dict.fromkeys(scenes.modes, FILE)
        commits = committed(bench, getattr(scenes, kind)(), attributes("merge=union"))
        assert not (await merged_like_git(bench, *commits)).conflicts, number


async def test_random_changes_conflict_as_in_git_and_leave_no_marker(bench):
    resolved = 0
    for number in range(ROUNDS * 3):
        pick = random.Random(number)
        tree = random_tree(pick)
        base = bench.commit(tree)
        ours, theirs = (bench.commit(changed_at_random(pick, tree), base, message=side.encode()) for side in SIDES)
        try:
            merged = await merged_like_git(bench, ours, theirs)
        except Unsupported:
            assert bench.run("diff", "--quiet", "HEAD").returncode, number
            continue
        for choice in (*SIDES, "both") if merged.conflicts else ():
            if (files := await settled(bench, merged, choice)) is None:
                continue
            resolved += 1
            assert not any("~" in path or MARKER.search(data) for path, (_, data) in files.items()), (number, choice)
            if choice in SIDES and all(set(file.kinds) <= {"content", "binary"} for file in merged.conflicts.values()):
                bench.check_out(ours)
                if not bench.run("merge", f"-X{choice}", theirs).returncode:
                    assert files == bench.files("HEAD"), (number, choice)
    assert resolved


LINES = b"".join(b"line %d\n" % number for number in range(20))


def edited(word):
    return FILE, LINES.replace(b"line 9", word)


async def diverged(bench, base, ours, theirs):
    start = bench.commit(base)
    return await merge(bench.store, bench.commit(ours, start), bench.commit(theirs, start))


async def test_markers_that_git_calls_clean_are_refused(bench):
    with pytest.raises(Unsupported, match="Both sides changed a, and its new name b"):
        await diverged(bench, {"a": (FILE, LINES)}, {"b": edited(b"ours")}, {"a": edited(b"theirs"), "b": (FILE, b"")})


async def test_a_name_with_a_line_break_does_not_spill_into_the_file(bench):
    merged = await diverged(bench, {"a": (FILE, LINES)}, {"x\ny": edited(b"ours")}, {"a": edited(b"theirs")})
    with pytest.raises(Unsupported, match="cannot be told from its text"):
        await resolved_tree(bench.store, merged, [Resolution("x\ny", "ours")])


async def test_a_file_that_both_sides_keep_is_not_lost_or_overwritten(bench):
    merged = await diverged(bench, {"a": (FILE, LINES)}, {"b": edited(b"ours")}, {"c": edited(b"theirs")})
    old = Resolution("a", "delete")
    with pytest.raises(InvalidInput, match="remove both names"):
        await resolved_tree(bench.store, merged, [old, Resolution("b", "theirs"), Resolution("c", "delete")])
    with pytest.raises(InvalidInput, match="nothing is left for d"):
        await resolved_tree(
            bench.store, merged, [old, Resolution("b", "theirs", new_path="d"), Resolution("c", "theirs")]
        )
    with pytest.raises(Conflict, match="in the way of c"):
        await resolved_tree(
            bench.store, merged, [old, Resolution("b", "ours", new_path="c"), Resolution("c", "theirs")]
        )
    choices = [old, Resolution("b", hunks=[HunkChoice("theirs")]), Resolution("c", "delete")]
    assert bench.files(await resolved_tree(bench.store, merged, choices)) == {"b": edited(b"theirs")}


async def test_pointers_conflict_as_a_whole_even_without_an_attribute(bench):
    base, ours, theirs = ({"a": (FILE, pointer(data))} for data in (b"1", b"22", b"333"))
    merged = await diverged(bench, base, ours, theirs)
    assert await settled(bench, merged, "both") is None and await settled(bench, merged, "theirs") == theirs


async def test_a_diff_from_a_conflict_shows_markers_of_the_usual_length(bench):
    merged = await diverged(bench, {"a": (FILE, LINES)}, {"a": edited(b"ours")}, {"a": edited(b"theirs")})
    diff = with_usual_markers(bench.git("diff", merged.tree, bench.commit({"a": edited(b"ours")})))
    assert b"\n-<<<<<<<\n ours\n-=======\n-theirs\n->>>>>>>\n" in diff


async def test_a_folder_that_was_split_is_told_of(bench):
    base = {"d/1": (FILE, b"one\n"), "d/2": (FILE, b"two\n"), "a": (FILE, LINES)}
    ours = {"x/1": base["d/1"], "y/2": base["d/2"], "a": edited(b"ours")}
    merged = await diverged(bench, base, ours, base | {"d/3": (FILE, b"three\n"), "a": edited(b"theirs")})
    assert list(merged.conflicts) == ["a"] and "Unclear where to rename d" in merged.remarks[0]
