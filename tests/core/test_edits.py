import pytest

from forgehand.core.edits import Edit, edit_bytes
from forgehand.core.errors import Failure


@pytest.mark.parametrize(
    ("before", "edit", "after"),
    [
        (b"a\r\nb\r\nc", Edit("a\nb", "x\ny\nz"), b"x\r\ny\r\nz\r\nc"),
        (b"a\r\nb", Edit("b", "b\nc"), b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", Edit("\nb", ""), b"a\r\n"),
        (b"a\nb\r\nc\n", Edit("b", "b\nb"), b"a\nb\r\nb\r\nc\n"),
        (b"a\nb\n", Edit("a\r\nb", "x\r\ny"), b"x\ny\n"),
        (b"a\r\nb\r\n", Edit("\r\n", "\n", replace_all=True), b"a\nb\n"),
        (b"a.c", Edit(".", r"\1\g<0>"), rb"a\1\g<0>c"),
        ("\ufeff一a\r\n".encode("utf-16-le"), Edit("a\n", "bc\n"), "\ufeff一bc\r\n".encode("utf-16-le")),
        ("é = 1".encode("cp1252"), Edit("1", "2"), "é = 2".encode("cp1252")),
    ],
)
def test_an_edit_changes_only_its_passage(before, edit, after):
    assert edit_bytes(before, [edit], "f") == after


@pytest.mark.parametrize(
    ("before", "edit", "cause"),
    [
        (b"x\naaa", Edit("aa", "b"), "more than once in f (lines 2 and 2)"),
        (b"\tif x:", Edit("    if x:", "y"), "with other spacing"),
        (b"\xe9", Edit("é", "e"), "not UTF-8"),
        (b"a\0b\0", Edit("a", "xy"), "binary"),
    ],
)
def test_an_unsafe_edit_is_refused(before, edit, cause):
    with pytest.raises(Failure) as refusal:
        edit_bytes(before, [edit], "f")
    assert cause in str(refusal.value)
