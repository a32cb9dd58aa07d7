"""Says in a line what a lock file's diff changes. A diff shows only parts of a file, so it is read line by line."""

import re
from collections import defaultdict
from dataclasses import astuple, dataclass, field
from typing import Self

from forgehand.core.replies import first_few
from forgehand.forgejo.domain.git.diffs import FileDiff

MOST_NAMED = 10
LONGEST_WORD = 120
_LONGEST_LINE = 2_000
_UNNAMED = "a package that the diff does not name"
_URL = re.compile(r"(?<![\w+.-])(?:[a-z][\w+.-]*://|git@)[^\s\"',}]+", re.IGNORECASE)
_URL_PARTS = re.compile(r"(?:([\w+.-]+)://)?(?:[^/\\?#]*@)?([^/\\?#]*)([^?#]*)")
_CODE_HOSTS = ("github.com", "gitlab.com", "bitbucket.org", "codeberg.org")
_ONLY_INFORMS = re.compile(r'\s*"?(?:description|deprecated|homepage|funding|issues|docs|forum|wiki|chat)"?\s*[:=]')


@dataclass(frozen=True)
class _Format:
    """Patterns for the start of a line."""

    entry: str  # begins a package, with its `name` and perhaps its `version`
    end: str  # what follows belongs to no package until the next entry
    version: str = "(?!)"
    source: str = "(?!)"  # one that need not be a URL
    ignored: str = "(?!)"


_NPM = _Format(
    entry=r'\s+"(?:[^"]*node_modules/|(?!(?:\w*[dD]ependencies\w*|packages|requires|engines|bin|funding)"))'
    r'(?P<name>[^"]+)": \{',
    end=r" {0,4}\}",
    version=r'\s+"version": "([^"]*)"',
    source=r'\s+"resolved": "([^"]*)"',
    ignored=r'\s+"url":',  # of a sponsor's page
)
_TOML = _Format(
    entry=r'name = "(?P<name>[^"]+)"',
    end=r"\[\[package\]\]|\[metadata",
    version=r'version = "([^"]*)"',
    source=r'(?:source = (?:\{ \w+ = )?|url = )"([^"]*)"',
)
_GO = _Format(entry=r"(?P<name>\S+) (?P<version>v[^\s/]+)", end="")
_GEMS = _Format(entry=r" {4}(?P<name>[^\s(]+) \((?P<version>[^)]+)\)", end=r" {0,2}\S|$", source=r" {2}remote: (\S+)")
_FORMATS = {
    "package-lock.json": _NPM,
    "npm-shrinkwrap.json": _NPM,
    "pnpm-lock.yaml": _Format(
        entry=r" {2}['\"]?/?(?P<name>@?[^\s@'\"]+)@(?P<version>[^\s('\"]+?)(?:\(.*\))?['\"]?:(?: \{\})?$",
        end=r" {0,2}\S",
        source=r" +resolution: .*?\b(?:tarball|repo|directory): ([^\s,}]+)",
    ),
    "yarn.lock": _Format(
        entry=r'"?(?P<name>@?[^\s@"]+)@.*:$',
        end=r"\S|$",
        version=r' {2}version:? "?([^\s"]+)',
        source=r' {2}(?:resolved "?|resolution: "@?[^@"]+@(?!npm:))([^\s"]+)',
    ),
    "composer.lock": _Format(
        entry=r' {12}"name": "(?P<name>[^"]+)"',
        end=r" {0,8}[\]}]",
        version=r' {12}"version": "([^"]*)"',
        source=r' {16}"url": "([^"]*)"',
        ignored=r' {20}"url":| {16}"(?:source|security|rss|irc)":',  # of funding and support
    ),
    **dict.fromkeys(["Cargo.lock", "poetry.lock", "uv.lock", "pdm.lock"], _TOML),
    **dict.fromkeys(["go.sum", "go.work.sum"], _GO),
    **dict.fromkeys(["Gemfile.lock", "gems.locked"], _GEMS),
}
_UNKNOWN = _Format(entry="(?!)", end="")
_PIN = re.compile(r"\b(?:integrity|checksum|shasum|hash|reference|resolved|source|h1)\b")


@dataclass
class _Package:
    """What one side of the diff shows of a package, in changed and unchanged lines."""

    is_listed: bool = False  # whether the line that names it is shown
    versions: set[str] = field(default_factory=set)
    sources: set[str] = field(default_factory=set)
    lines: set[tuple[str, str]] = field(default_factory=set)  # each with the version that it stands under
    changed_count: int = 0

    @property
    def version(self) -> str:
        return "/".join(sorted(self.versions))

    @property
    def runs_a_script(self) -> bool:
        return any(line in ('"hasInstallScript": true', "requiresBuild: true") for _, line in self.lines)

    def pinned_unlike(self, other: Self) -> set[str]:
        """The versions that have a checksum or an address which `other` lacks."""
        return {version for version, line in self.lines - other.lines if _PIN.search(line)}


_Side = defaultdict[str, _Package]  # by name. Lines of no known package are under their hunk's number and a space


def summary(file: FileDiff) -> str:
    known = _FORMATS.get(file.path.rpartition("/")[2])
    if not file.hunks:
        return "the diff shows no lines"
    old, new = (_read(file, known or _UNKNOWN, sign) for sign in "-+")
    parts = _sources(old, new)
    if known:
        parts |= _packages(old, new)
    said = [f"{what}: {first_few(names, MOST_NAMED)}" for what, names in parts.items() if names]
    unread = sum(one.changed_count for side in (old, new) for name, one in side.items() if _is_unnamed(name))
    if not known:
        said.append("the packages of this format are not read")
    elif unread:
        said.append(f"changed lines of no named package: {unread}")
    return "; ".join(said) or "only its layout changed"


def _read(file: FileDiff, form: _Format, sign: str) -> _Side:
    side: _Side = defaultdict(_Package)
    entry, end, version, source, ignored = map(re.compile, astuple(form))
    for number, hunk in enumerate(file.text.split("\n@@ ")[1:]):
        name = unnamed = f"{number} "
        current = ""
        for signed in hunk.split("\n")[1:]:
            if not signed.startswith((" ", sign)):
                continue
            line = signed[1:].rstrip()
            start = line[:_LONGEST_LINE]
            if found := entry.match(start):
                name = _short(found["name"].strip())
                side[name].is_listed = True
                current = found.groupdict().get("version", "")
            elif end.match(start):
                name, current = unnamed, ""
            package = side[name]
            if found := version.match(start):
                current = found[1]
            if current:
                package.versions.add(_short(current))
            if found := source.match(start):
                package.sources.add(_origin(found[1], name))
            if not ignored.match(start) and not _ONLY_INFORMS.match(start):
                package.sources.update(_origin(url, name) for url in _URL.findall(line.replace("\\/", "/")))
            if line.replace("[[package]]", "").strip(" {}[],"):
                package.lines.add((current, line.strip(" ,")))
                package.changed_count += signed.startswith(sign)
    return side


def _origin(address: str, package: str) -> str:
    """Where code comes from: a registry's host, a repository or a path. It holds no password."""
    url = _URL.search(address.replace("\\/", "/"))
    parts = url and _URL_PARTS.match(re.sub(r"^git@([^:/]+):", r"git+ssh://\1/", url[0]))
    if not parts:
        return _short(address)
    scheme, host, path = parts[1] or "", parts[2].lower(), parts[3]
    origin = host if scheme.endswith("https") else f"{scheme}://{host}"
    folder, is_tarball, _ = path.partition("/-/")
    if "git" in scheme or ".git" in path or f".{host}".endswith(tuple(f".{known}" for known in _CODE_HOSTS)):
        origin += "/".join(path.removeprefix("/repos").split("/")[:3]).removesuffix(".git")
    elif is_tarball and not _is_unnamed(package):
        origin += folder.replace("%2f", "/").removesuffix(f"/{package}")  # so another package's tarball stands out
    return _short(origin)


def _sources(old: _Side, new: _Side) -> dict[str, list[str]]:
    seen_before = {source for package in old.values() for source in package.sources}
    moves: dict[str, list[str]] = defaultdict(list)
    arrivals: dict[str, list[str]] = defaultdict(list)
    for name, now in new.items():
        before = old.get(name, _Package())
        shown = _UNNAMED if _is_unnamed(name) else name
        gained, lost = sorted(now.sources - before.sources), sorted(before.sources - now.sources)
        if gained and lost:
            moves[f"{' and '.join(lost)} → {' and '.join(gained)}"].append(shown)
            continue
        for source in gained:
            if before.is_listed or source not in seen_before:
                arrivals[source].append(shown)
    return {"SOURCE CHANGED": _with_packages(moves), "new sources": _with_packages(arrivals)}


def _with_packages(groups: dict[str, list[str]]) -> list[str]:
    """The rarest first, since one odd source among many is what a reviewer looks for."""
    ordered = sorted(groups.items(), key=lambda group: len(group[1]))
    return [f"{source} ({first_few(list(dict.fromkeys(names)), 3)})" for source, names in ordered]


def _packages(old: _Side, new: _Side) -> dict[str, list[str]]:
    repinned, scripted, added, removed, changed, other = [], [], [], [], [], []
    for name in sorted(name for name in {*old, *new} if not _is_unnamed(name)):
        before, now = old.get(name, _Package()), new.get(name, _Package())
        if before.lines == now.lines:
            continue
        is_repinned = before.pinned_unlike(now) & now.pinned_unlike(before)
        if is_repinned:
            repinned.append(name)
        if now.runs_a_script and not before.runs_a_script:
            scripted.append(name)
        if not before.is_listed:
            added.append(f"{name} {now.version}".strip())
        elif not now.is_listed:
            removed.append(f"{name} {before.version}".strip())
        elif before.versions != now.versions:
            changed.append(f"{name} {before.version or '?'} → {now.version or '?'}")
        elif not is_repinned and name not in scripted[-1:]:
            other.append(name)
    return {
        "SAME VERSION, OTHER CHECKSUM OR ADDRESS": repinned,
        "NEW INSTALL SCRIPT": scripted,
        "added": added,
        "removed": removed,
        "changed": changed,
        "other details of": other,
    }


def _is_unnamed(name: str) -> bool:
    return name.endswith(" ")


def _short(word: str) -> str:
    if len(word) > LONGEST_WORD:
        return f"{word[:LONGEST_WORD]}…"
    return word
