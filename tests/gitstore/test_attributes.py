"""Random `.gitattributes` files mean what they mean to real git."""

import os
import random
import subprocess

import pytest

from forgehand.gitstore.attributes import Attributes
from forgehand.gitstore.conversion import converted

ROUNDS = 5 * int(os.environ.get("FORGEHAND_TEST_ROUNDS", "4"))
PATHS = ["a.bat", "A.BAT", "b c.txt", "d/a.bat", "d/e/a.txt", "d/e/f/[x]", "é.txt", "d.bat/x", "-", "d/d/a.bat"]
PIECES = ["*", "*", "**", "/", "/", "?", "d", "e", "a", ".bat", ".txt", "[a-c]", "[!a]", "[[:space:]]", "\\[", "]", "é"]
PATTERNS = ["*", "*.bat", "d/**", "**/e/*", "/a.bat", '"b c.txt"', "d/", "[attr]dos", "!a.bat", "#", "*.[tT]xt"]
WORDS = ["text", "-text", "!text", "text=auto", "text=auto", "eol=crlf", "eol=lf", "binary", "dos", "crlf", "-crlf"]
WORDS += ["ident", "merge=union", "-dos"]
CONTENTS = [b"a\r\nb\r\n", b"a\nb\r\n", b"a\rb\r\n", b"\0\r\n", b"$Id: 12ab $\r\n", b"a\n", b"\x01\x02\r\n", b"a\r\r\n"]


def random_file(chance):
    lines = []
    for _ in range(chance.randint(1, 12)):
        made_up = "".join(chance.choices(PIECES, k=chance.randint(1, 4)))
        lines.append("\t".join([chance.choice([made_up, chance.choice(PATTERNS)]), *chance.sample(WORDS, 2)]))
    return chance.choice(["\n", "\r\n"]).join(lines).encode()


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_attributes_and_stored_bytes_are_those_of_git(tmp_path, seed):
    def git(*arguments):
        environment = os.environ | {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
        return subprocess.run(["git", *arguments], cwd=tmp_path, env=environment, capture_output=True).stdout

    def add(files):
        for path, data in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_bytes(data)
        git("add", "--all")

    chance = random.Random(seed)
    rules = {path: random_file(chance) for path in (".gitattributes", "d/.gitattributes")}
    before = {path: b"old " + chance.choice(CONTENTS) for path in PATHS[::2]}
    after = {path: chance.choice(CONTENTS) for path in PATHS}
    git("init")
    add(before)
    add(rules | after)

    expected = {path: {} for path in PATHS}
    fields = git("check-attr", "--all", "-z", "--", *PATHS).decode().split("\0")
    for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=False):
        expected[path][name] = {"set": True, "unset": False}.get(value, value)
    attributes = Attributes(rules)
    assert {path: attributes.of(path) for path in PATHS} == expected, rules
    for path, data in after.items():
        assert converted(path, data, expected[path], before.get(path)) == git("show", f":{path}"), expected[path]
