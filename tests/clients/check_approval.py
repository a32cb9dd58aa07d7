"""`make clients`: releasing a held write through real applications, with a person and with nobody."""

import pytest

from tests.clients.applications import ClaudeCode, Codex, GeminiCli, Opencode
from tests.clients.check_applications import texts
from tests.privacy.held import TOOL, Thread
from tests.privacy.terminal import APPROVE
from tests.support.forge import SeededRepo

UP, DOWN, RIGHT, ENTER = "\x1b[A", "\x1b[B", "\x1b[C", "\r"
# An application redraws only the cells that change, so these are letters that are nowhere else on its screen.
WORDS = ["αβγ", "δεζ", "ηθι", "κλμ", "νξπ"]


@pytest.fixture
def thread(developer):
    return Thread.open(SeededRepo.create(developer, private=False))


@pytest.fixture
def set_up(tmp_path, proxy, gitea, developer):
    def with_one_call(kind, arguments):
        api = proxy()
        (home := tmp_path / "home").mkdir()
        client = kind(home, api.url)
        client.prepare()
        client.forgehand("login", gitea.url, typed=developer.token)
        client.forgehand("config", client.name, "--write")
        model = client.model([client.call(TOOL, arguments)])
        api.on("POST", "", model)
        return client, model

    return with_one_call


def test_a_person_approves_in_the_applications_dialog(set_up, thread):
    leak = thread.leak("".join(f"\n{word}" for word in WORDS))
    client, model = set_up(ClaudeCode, leak)
    with client.with_a_person() as terminal:
        shown = terminal.until("(?s)Decision.*cancel")
        assert all(word in shown for word in WORDS) and thread.repo.name in shown and thread.comments == []
        # From the first field up, past the two buttons, to the decision. Then its second choice, and Accept.
        for key in (UP, UP, UP, RIGHT, DOWN, " ", ENTER, ENTER):
            terminal.type(key)
            terminal.until("❯|Approve|Accept|Done")
        terminal.until("Done")
    assert thread.comments == [leak["body"]] and "issuecomment" in texts(model.results)
    assert not any(label in texts(model.requests) for label in ("Approve this write", "It would write"))


@pytest.mark.parametrize(
    ("kind", "has_dialogs"), [(ClaudeCode, True), (Codex, True), (GeminiCli, False), (Opencode, False)]
)
def test_with_nobody_there_a_write_waits_for_the_command(kind, has_dialogs, set_up, thread):
    client, model = set_up(kind, thread.leak())
    said = client.ask()
    error = texts(model.results)
    assert "`forgehand approve`" in error and ("dialog" in error) == has_dialogs, said
    assert thread.comments == []
    with client.at_terminal(*APPROVE) as terminal:
        assert "Use [credential]" in terminal.answer("approve") and terminal.end() == 0
    client.ask()
    assert thread.comments == [thread.leak()["body"]]
