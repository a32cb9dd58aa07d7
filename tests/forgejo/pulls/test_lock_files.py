import difflib
import json

import pytest

from forgehand.forgejo.domain.git.diffs import FileDiff
from forgehand.forgejo.tools.pulls.folding.locks import summary

HOME = "https://registry.example"


def npm(packages):
    entries = {
        f"node_modules/{name}": {
            "version": version,
            "resolved": f"{host}/{name}/-/x-{version}.tgz",
            "integrity": pin,
            "funding": {"url": f"https://sponsors.example/{name}"},
            "dependencies": {"other": "^1"},
        }
        for name, version, host, pin in packages
    }
    return json.dumps({"packages": entries}, indent=2)


def each(template):
    return lambda packages: "".join(template.format(*package) for package in packages)


FORMATS = {
    "package-lock.json": npm,
    "yarn.lock": each('"{0}@^1":\n  version "{1}"\n  resolved "{2}/{0}/-/x-{1}.tgz"\n  integrity {3}\n\n'),
    "pnpm-lock.yaml": each("  '{0}@{1}':\n    resolution: {{integrity: {3}, tarball: {2}/{0}/-/x.tgz}}\n\n"),
    "Cargo.lock": each('[[package]]\nname = "{0}"\nversion = "{1}"\nsource = "sparse+{2}/"\nchecksum = "{3}"\n\n'),
    "uv.lock": each(
        '[[package]]\nname = "{0}"\nversion = "{1}"\nsource = {{ registry = "{2}" }}\nsdist = {{ hash = "{3}" }}\n\n'
    ),
    "poetry.lock": each(
        '[[package]]\nname = "{0}"\nversion = "{1}"\nfiles = [{{hash = "{3}"}}]\n[package.source]\nurl = "{2}"\n\n'
    ),
}


def said(path, before, after):
    lines = difflib.unified_diff(before.split("\n"), after.split("\n"), lineterm="")
    return summary(FileDiff.of("\n".join([f"diff --git a/{path} b/{path}", *lines, ""])))


@pytest.mark.parametrize("path", FORMATS)
def test_packages_sources_and_checksums_are_named(path):
    before = [("@s/a", "1.0", HOME, "a"), ("b", "1.0", HOME, "b"), ("c", "1.0", HOME, "c"), ("d", "1.0", HOME, "d")]
    after = [("@s/a", "2.0", "https://odd.example", "A"), ("c", "1.0", HOME, "C"), before[3], ("e", "3.0", HOME, "e")]
    assert said(path, FORMATS[path](before), FORMATS[path](after)) == (
        "SOURCE CHANGED: registry.example → odd.example (@s/a); SAME VERSION, OTHER CHECKSUM OR ADDRESS: c; "
        "added: e 3.0; removed: b 1.0; changed: @s/a 1.0 → 2.0"
    )


@pytest.mark.parametrize(
    ("address", "origin"),
    [
        ("https://registry.example:secret@odd.example", "odd.example"),
        ("http://registry.example", "http://registry.example"),
        ("https://registry.example/other", "registry.example/other"),
        ("git+ssh://git@code.example/them/fork.git#", "git+ssh://code.example/them/fork"),
        ("file:..", "file:../a/-/x-2.0.tgz"),
    ],
)
def test_a_source_that_resembles_the_old_one_is_a_change(address, origin):
    line = said("package-lock.json", npm([("a", "1.0", HOME, "a")]), npm([("a", "2.0", address, "b")]))
    assert line == f"SOURCE CHANGED: registry.example → {origin} (a); changed: a 1.0 → 2.0"


def test_a_new_version_does_not_cover_another_checksum_of_the_old():
    line = said("go.sum", "m v1 h1:a=\n", "m v1 h1:b=\nm v2 h1:c=\n")
    assert line == "SAME VERSION, OTHER CHECKSUM OR ADDRESS: m; changed: m v1 → v1/v2"


def test_composer_names_a_fork_that_replaces_a_package():
    def composer(version, owner):
        source = {"type": "git", "url": f"https://code.example/{owner}/log.git"}
        return json.dumps({"packages": [{"name": "acme/log", "version": version, "source": source}]}, indent=4)

    assert said("composer.lock", composer("1.0", "acme"), composer("1.1", "odd")) == (
        "SOURCE CHANGED: code.example/acme/log → code.example/odd/log (acme/log); changed: acme/log 1.0 → 1.1"
    )


def test_what_cannot_be_told_is_said():
    gems = "GEM\n  remote: {}/\n  specs:\n    rack ({})\n"
    moved = "SOURCE CHANGED: registry.example → odd.example (a package that the diff does not name)"
    assert said("Gemfile.lock", gems.format(HOME, "2.0"), gems.format("https://odd.example", "3.0")) == (
        f"{moved}; changed: rack 2.0 → 3.0; changed lines of no named package: 2"
    )
    assert said("flake.lock", HOME, "https://odd.example") == f"{moved}; the packages of this format are not read"


def test_a_new_install_script_is_named():
    before = npm([("left-pad", "1.0.0", HOME, "sha512-a")])
    after = before.replace('"resolved"', '"hasInstallScript": true,\n      "resolved"')
    assert said("package-lock.json", before, after) == "NEW INSTALL SCRIPT: left-pad"
