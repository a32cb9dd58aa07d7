import pytest

from forgehand.core.errors import InvalidInput
from forgehand.core.globs import glob_matcher

PATHS = ["a.py", "src/b.py", "src/deep/c.ts", "docs/src/d.js"]


@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        ("*.py", ["a.py", "src/b.py"]),
        ("**/*.py", ["a.py", "src/b.py"]),
        ("/*.py", ["a.py"]),
        ("./src/*", ["src/b.py"]),
        ("src/**", ["src/b.py", "src/deep/c.ts"]),
        ("src/", ["src/b.py", "src/deep/c.ts", "docs/src/d.js"]),
        ("*.{js,ts}", ["src/deep/c.ts", "docs/src/d.js"]),
        ("!*.py", ["src/deep/c.ts", "docs/src/d.js"]),
    ],
)
def test_globs_mean_what_they_do_in_gitignore(glob, expected):
    assert list(filter(glob_matcher(glob), PATHS)) == expected


def test_no_glob_explodes():
    assert not glob_matcher("*a" * 40 + "b")("a" * 200)
    with pytest.raises(InvalidInput, match="alternatives"):
        glob_matcher("{a,b}" * 40)


def test_a_glob_past_the_limit_is_refused():
    with pytest.raises(InvalidInput, match="over 1,000 characters"):
        glob_matcher("{" + "," * 60_000)
