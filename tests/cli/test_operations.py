"""`forgehand call`, `read` and `tools`."""

import json

import pytest

from tests.support.samples import serve_one_issue


@pytest.fixture
def configured(proxy):
    return serve_one_issue(proxy())


@pytest.mark.parametrize("words", [["serve"], ["call", "getIssue"], ["read", "forgejo://owner/acme"]])
def test_with_nothing_configured_it_says_what_to_set(run, words):
    code, out, err = run(*words)
    assert (code, out) == (1, "")
    assert all(advice in err for advice in ("FORGEJO_URL", "REDMINE_API_KEY", "forgehand demo"))


def test_call_prints_text(run, configured):
    code, out, err = run("call", "getIssue", "issueId=7", **configured)
    assert (code, err) == (0, "") and out.startswith("id: 7\nsubject: Größe\n")


@pytest.mark.parametrize(("before", "after"), [([], ["--json"]), (["--format", "json"], []), ([], ["--format=JSON"])])
def test_flags_work_on_either_side_and_values_come_from_files(run, configured, tmp_path, before, after):
    (tmp_path / "id").write_bytes(b"7\r\n")
    _, out, _ = run(*before, "call", "getIssue", f"issue-id=@{tmp_path}/id", *after, **configured)
    assert json.loads(out)["subject"] == "Größe"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["call", "getIssue", "issueId=8"], "not found"),
        (["call", "getIssue", "7"], "not KEY=VALUE"),
        (["call", "getIssue", "issueId=7", "issueId=8"], "given twice"),
        (["call", "getIssue", "issueId=@~no-such-user/id"], "Cannot read"),
        (["call", "getIssue", "issueId=@@7"], "not '@7'"),
        (["call", "getIsue"], "Did you mean getIssue?"),
        (["call", "get_file_contents"], "No Forgejo is configured"),
        (["read", "forgejo://owner/acme"], "No Forgejo is configured"),
        (["read", "nothing"], "not a resource URI"),
        (["tools", "getIsue"], "Did you mean getIssue?"),
    ],
)
def test_an_error_goes_to_standard_error_with_status_1(run, configured, words, cause):
    code, out, err = run(*words, **configured)
    assert (code, out) == (1, "") and cause in err


def test_tools_needs_no_server_and_lists_what_is_configured(run, configured):
    assert {"getIssue", "get_file_contents"} <= set(run("tools")[1].split())
    assert "get_file_contents" not in run("tools", **configured)[1]
    assert '"issueId"' in run("tools", "getIssue")[1]


def test_read_prints_a_resource(run, gitea, developer):
    code, out, _ = run("read", "forgejo://owner/developer", FORGEJO_URL=gitea.url, FORGEJO_ACCESS_TOKEN=developer.token)
    assert (code, json.loads(out)["login"]) == (0, "developer")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["call", "get_repo", "owner=acme", "repo=payroll", "--allow", "acme/web"], "--allow"),
        (["--allow", "acme/web", "read", "forgejo://repo/acme/payroll"], "--allow"),
        (["call", "create_issue", "owner=acme", "repo=web", "title=New", "--access", "read"], "--access write"),
    ],
)
def test_the_policy_holds_in_the_shell(run, proxy, words, said):
    stub = proxy()
    code, out, err = run(*words, FORGEJO_URL=stub.url)
    assert (code, out, stub.requests) == (1, "", []) and said in err


@pytest.mark.parametrize("form", ["text", "json"])
def test_an_issue_cannot_steer_the_terminal(run, proxy, form):
    hostile = "\x1b]52;c;aGk=\x07\x9b2J\rover"
    environment = serve_one_issue(proxy(), subject=hostile, description=hostile)
    _, out, _ = run("call", "getIssue", "issueId=7", "--format", form, **environment)
    assert "aGk=" in out and out.replace("\n", "").isprintable()
