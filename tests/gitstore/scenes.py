"""Random conflicts of each kind, with the files that each choice is meant to give."""

import hashlib
from dataclasses import dataclass, field

from forgehand.gitstore.objects import EXECUTABLE, FILE, SUBMODULE, SYMLINK

SIDES = ("ours", "theirs")
TYPED = "typed é\nlines\n"
LFS = "filter=lfs diff=lfs merge=lfs -text"
AS_A_WHOLE = ("-merge", "binary", "merge=binary", LFS)
BY_LINES = ("", "", "", "merge=text", "merge=unknown", "text eol=crlf", "text=auto")
NAMES = ["a.f", "größe b.f", "[x]*?.f", '#"q"\\.f', "!not.f", "sub/c.f", "sub/deep/-d.f"]


def pointer(data):
    oid = hashlib.sha256(data).hexdigest()
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(data)}\n".encode()


class Text:
    """A file that both sides edit: each in a place of its own, and both in up to three others."""

    def __init__(self, pick, attribute, *, is_binary):
        self.pick, self.attribute = pick, attribute
        self.is_whole = is_binary or attribute in AS_A_WHOLE
        self.end = "\n" if "text" in attribute.split() else pick.choice(["\n", "\r\n"])
        self.start = "\0" if is_binary else ""
        self.parts = []
        for editor in pick.sample(["ours", "theirs", "both", pick.choice(["both", None])], 4):
            self.parts += [self._common(), self._edit(editor)]
        self.parts.append(self._common())
        self.is_ended = dict.fromkeys(("base", *SIDES), pick.random() < 0.6)
        if pick.random() < 0.6:
            last = self._edit("both")
            self.parts.append(last)
            self.is_ended = {name: not last[name] or pick.random() < 0.5 for name in self.is_ended}
        self.hunk_count = sum(part["editor"] == "both" for part in self.parts)

    def lines(self, count):
        return [f"value_{self.pick.getrandbits(40):x} = {self.pick.getrandbits(60)}" for _ in range(count)]

    def _common(self):
        lines = self.lines(8)
        if self.pick.random() < 0.3:
            lines[4] = self.pick.choice(["=" * 7, "=" * 37, "<" * 7 + " quoted"])
        return {"editor": None, "base": lines, "ours": lines, "theirs": lines}

    def _edit(self, editor):
        base = self.lines(self.pick.randrange(3))
        part = {"editor": editor, "base": base, "ours": base, "theirs": base}
        is_function = self.pick.random() < 0.6
        for side in SIDES:
            if editor in (side, "both"):
                body = self.lines(self.pick.randrange(1, 3))
                part[side] = ["", *body, "}"] if is_function else body
        if editor == "both" and base and self.pick.random() < 0.3:
            part[self.pick.choice(SIDES)] = []
        return part

    def _bytes(self, lines, is_ended):
        data = (self.start + self.end.join(lines) + self.end * is_ended).encode()
        return pointer(data) if self.attribute == LFS else data

    def version(self, name):
        return self._bytes([line for part in self.parts for line in part[name]], self.is_ended[name])

    def merged(self, choice):
        """None if the choice has no meaning for this file."""
        if self.is_whole:
            return self.version(choice) if choice in SIDES else None
        is_ended = self.is_ended.get(choice, True)
        if choice == "both":
            is_ended = self.is_ended["theirs" if self.parts[-1]["theirs"] else "ours"]
        if choice == "text":
            is_ended = self.is_ended["ours"] or self.is_ended["theirs"]

        def settle(part):
            return {**part, "both": part["ours"] + part["theirs"], "text": TYPED.splitlines()}[choice]

        return self.settled(settle, is_ended)

    def settled(self, settle, is_ended):
        lines = []
        for part in self.parts:
            lines += settle(part) if part["editor"] == "both" else part[part["editor"] or "base"]
        return self._bytes(lines, is_ended)

    def fresh(self):
        """Another file of the same style, that ends like a function."""
        return self._bytes([*self.lines(3), "}"], True)


@dataclass
class Scene:
    kind: str  # one that merge-tree must name
    base: dict
    ours: dict
    theirs: dict
    intended: dict  # the files by choice. A choice that is left out must be refused
    crossed: tuple = ()  # the trees of two commits that both sides have merged
    unchecked: set = field(default_factory=set)  # the choices whose result the scene does not predict


class Scenes:
    """Each public method makes a scene. Where the sides differ in role, `one` and `other` say which has which."""

    def __init__(self, pick, attribute=None):
        self.pick = pick
        self.attribute = pick.choice([*BY_LINES, *AS_A_WHOLE]) if attribute is None else attribute
        self.is_binary = attribute is None and pick.random() < 0.1
        self.text, self.second = self._text(), self._text()
        self.a, self.b, self.c = pick.sample(NAMES, 3)
        self.one, self.other = pick.sample(SIDES, 2)
        self.modes = {"base": FILE, self.one: FILE, self.other: FILE}
        self.mode = self.modes[pick.choice(SIDES)] = pick.choice([FILE, EXECUTABLE])

    def _text(self):
        return Text(self.pick, self.attribute, is_binary=self.is_binary)

    def _file(self, name, text=None):
        return self.modes[name], (text or self.text).version(name)

    def _scene(self, kind, base, one, other, intended, **more):
        return Scene(kind, base, **{self.one: one, self.other: other}, intended=intended, **more)

    def _merged(self, *paths):
        results = {choice: self.text.merged(choice) for choice in (*SIDES, "both", "text")}
        return {choice: dict.fromkeys(paths, (self.mode, data)) for choice, data in results.items() if data is not None}

    def content(self):
        trees = [{self.a: self._file(name)} for name in ("base", self.one, self.other)]
        return self._scene("content", *trees, self._merged(self.a))

    def renamed_content(self):
        trees = {self.a: self._file("base")}, {self.b: self._file(self.one)}, {self.a: self._file(self.other)}
        if self.attribute == LFS:  # pointers differ too much for git to see a rename
            return self.content()
        return self._scene("content", *trees, self._merged(self.b))

    def criss_cross(self):
        def own_lines(part):
            return self.text.lines(2)

        tips = {side: (self.mode, self.text.settled(own_lines, True)) for side in SIDES}
        crossed = tuple({self.a: self._file(side)} for side in SIDES)
        intended = {side: {self.a: tips[side]} for side in SIDES}
        trees = {self.a: self._file("base")}, intended[self.one], intended[self.other]
        return self._scene("content", *trees, intended, crossed=crossed, unchecked={"both", "text"})

    def add_add(self):
        added = {side: {self.a: (self.modes[side], self.text.fresh())} for side in SIDES}
        intended = dict(added)
        if not self.text.is_whole:
            intended["both"] = {self.a: (self.modes["ours"], added["ours"][self.a][1] + added["theirs"][self.a][1])}
        return self._scene("content", {}, added[self.one], added[self.other], intended, unchecked={"text"})

    def modes_alone(self):
        data = self.text.fresh()
        added = {self.one: {self.a: (FILE, data)}, self.other: {self.a: (EXECUTABLE, data)}}
        return self._scene("content", {}, added[self.one], added[self.other], added)

    def modify_delete(self):
        kept = {self.a: self._file(self.one)}
        return self._scene("modify/delete", {self.a: self._file("base")}, kept, {}, {self.one: kept, self.other: {}})

    def rename_delete(self):
        kept = {self.b: self._file("base" if self.attribute == LFS else self.one)}
        return self._scene("rename/delete", {self.a: self._file("base")}, kept, {}, {self.one: kept, self.other: {}})

    def rename_rename(self):
        base, names = {self.a: self._file("base")}, {self.one: self.b, self.other: self.c}
        if self.attribute == LFS or self.pick.random() < 0.2:
            trees = {side: {names[side]: base[self.a]} for side in SIDES}
            return self._scene("rename/rename", base, trees[self.one], trees[self.other], trees)
        intended = self._merged(self.b, self.c)
        for side in SIDES:
            intended[side] = self._merged(names[side])[side]
        trees = [{names[side]: self._file(side)} for side in (self.one, self.other)]
        return self._scene("rename/rename", base, *trees, intended)

    def rename_add(self):
        if self.attribute == LFS:
            return self.add_add()
        added = (self.mode, self.text.fresh())
        trees = {self.b: self._file(self.one)}, {self.a: self._file(self.other), self.b: added}
        intended = {self.one: self._merged(self.b)[self.one], self.other: {self.b: added}}
        return self._scene("rename involved in collision", {self.a: self._file("base")}, *trees, intended)

    def two_renames_to_one(self):
        if self.attribute == LFS:
            return self.add_add()
        base = {self.a: self._file("base"), self.c: self._file("base", self.second)}
        one = {self.b: self._file(self.one), self.c: self._file(self.one, self.second)}
        other = {self.a: self._file(self.other), self.b: self._file(self.other, self.second)}
        intended = {self.one: self._merged(self.b)[self.one]}
        intended[self.other] = {self.b: (self.mode, self.second.merged(self.other))}
        return self._scene("rename involved in collision", base, one, other, intended)

    def file_directory(self):
        base = self.pick.choice([{}, {self.a: self._file("base")}])
        folder = {f"{self.a}/inside": (FILE, b"inside\n")}
        intended = {self.other: folder, "moved": folder | {"moved.f": self._file(self.one)}}
        return self._scene("file/directory", base, {self.a: self._file(self.one)}, folder, intended)

    def file_location(self):
        old = {f"old/{number}": (FILE, b"file %d\n" % number) for number in range(2)}
        new = {path.replace("old/", "new/"): file for path, file in old.items()}
        added = self._file(self.one)
        intended = {self.one: new | {"new/x.f": added}, "moved": new | {"moved.f": added}}
        return self._scene("directory rename suggested", old, old | {"old/x.f": added}, new, intended)

    def distinct_types(self):
        files = [self._file(self.one), (SYMLINK, b"target"), (SUBMODULE, b"1" * 40)]
        one, other = ({self.a: file} for file in self.pick.sample(files, 2))
        base = self.pick.choice([{}, {self.a: self._file("base")}])
        return self._scene("distinct modes", base, one, other, {self.one: one, self.other: other})

    def symlink(self):
        base, one, other = ({self.a: (SYMLINK, target)} for target in (b"old", b"one", b"other"))
        return self._scene("content", self.pick.choice([{}, base]), one, other, {self.one: one, self.other: other})

    def submodule(self):
        base, one, other = ({self.a: (SUBMODULE, digit * 40)} for digit in (b"1", b"2", b"3"))
        return self._scene("content", base, one, other, {self.one: one, self.other: other})


KINDS = [name for name in vars(Scenes) if not name.startswith("_")]


def random_tree(pick):
    tree = {".gitattributes": (FILE, f"*a.f {pick.choice([*BY_LINES, '-merge', 'merge=union'])}\n".encode())}
    for path in pick.sample(_FEW_NAMES, 4):
        _put(tree, path, _random_file(pick))
    return tree


def changed_at_random(pick, tree):
    """With so few names that changes of all kinds run into each other."""
    tree = dict(tree)
    for _ in range(pick.randrange(1, 5)):
        paths = sorted(set(tree) - {".gitattributes"})
        action = pick.choice(["edit", "edit", "edit", "rename", "rename", "add", "delete", "link", "mode", "folder"])
        if action == "add" or not paths:
            _put(tree, pick.choice(_FEW_NAMES), _random_file(pick))
            continue
        path = pick.choice(paths)
        mode, data = tree.pop(path)
        if action in ("edit", "rename") and mode != SYMLINK:
            lines = data.splitlines(keepends=True)
            lines[pick.choice([0, 5, -1])] = b"edit %d\n" % pick.getrandbits(40)
            data = b"".join(lines)
        if action == "link":
            mode, data = SYMLINK, b"target%d" % pick.randrange(3)
        if action == "mode" and mode == FILE:
            mode = EXECUTABLE
        if action != "delete":
            _put(tree, pick.choice(_FEW_NAMES) if action == "rename" else path, (mode, data))
        if action == "folder":
            for inside in [name for name in tree if name.startswith("d/")]:
                _put(tree, f"e/{inside[2:]}", tree.pop(inside))
    return tree


_FEW_NAMES = ["a.f", "b.f", "c", "d", "d/a.f", "d/b.f", "d/c", "e/b.f"]


def _random_file(pick):
    end = pick.choice([b"\n", b"\n", b"\r\n", b"\0\n"])
    return FILE, end.join(b"line %d" % pick.getrandbits(60) for _ in range(12)) + end * pick.randrange(2)


def _put(tree, path, file):
    for other in [name for name in tree if name.startswith(f"{path}/") or path.startswith(f"{name}/")]:
        del tree[other]
    tree[path] = file
