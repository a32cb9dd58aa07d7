import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forgehand.gitstore.history.mailmap import Mailmap

NAMES = st.sampled_from(["", "Ann", "ANN", "Bo B", "Éva", "éva"])
ADDRESSES = st.sampled_from(["a@x", "A@X", "b@x"])
HALVES = st.builds("{} <{}>".format, NAMES, ADDRESSES)
ENTRIES = st.builds(
    "{}{} {}{}".format,
    st.sampled_from(["", "", " ", "#"]),
    HALVES,
    HALVES | st.sampled_from(["", "<>", "Ann"]),
    st.sampled_from(["", "\r", " # left"]),
)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mailmap")
    subprocess.run(["git", "init", "--quiet", folder], check=True)
    return folder


@settings(max_examples=150)
@given(st.lists(ENTRIES, max_size=5))
def test_a_mailmap_is_read_as_git_reads_it(scratch, entries):
    data = "\n".join(entries).encode()
    (scratch / ".mailmap").write_bytes(data)
    people = [(name, email) for name in ("ann", "Éva", "Cy") for email in ("a@x", "B@x", "")]
    command = ["git", "check-mailmap", *(f"{name} <{email}>" for name, email in people)]
    by_git = subprocess.check_output(command, cwd=scratch, encoding="utf-8").splitlines()
    assert ["{} <{}>".format(*Mailmap.parse(data).proper(*person)) for person in people] == by_git
