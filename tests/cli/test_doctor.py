import pytest

from forgehand.sandbox.gitea import free_port
from tests.support.proxy import Answer


def test_a_sound_setup_names_product_identity_and_scopes(run, gitea, developer, redmine, project):
    forge = {"FORGEJO_URL": gitea.url, "FORGEJO_ACCESS_TOKEN": developer.token}
    tickets = {"REDMINE_URL": redmine.url, "REDMINE_API_KEY": redmine.developer.key}
    code, out, _ = run("doctor", "--allow", f"redmine:{project['identifier']}", **forge, **tickets)
    assert code == 0 and "FAIL" not in out
    assert (
        developer.api("GET", "/version")["version"].partition("+")[0] in out and out.count("identity  developer") == 2
    )
    assert "write:repository, write:issue, write:user, write:organization, write:notification\n" in out
    assert "projects within reach: 1; a member of 1, as Developer" in out


@pytest.mark.parametrize(
    ("scopes", "access", "code", "said"),
    [
        (["read:repository", "read:issue"], "write", 1, "lacks write:repository, write:issue; it has read:repository"),
        (["read:repository", "read:issue"], "read", 0, "also need read:user, read:organization, read:notification"),
        (["write:repository", "read:user"], "write", 1, "lacks write:issue; it has write:repository, read:user. Make"),
        (["write:issue", "write:repository", "read:notification"], "write", 0, "write:issue, read:notification. Some"),
    ],
)
def test_scopes_are_found_out(run, gitea, developer, sent, scopes, access, code, said):
    token = gitea.limited(developer, scopes).token
    result = run("doctor", "--access", access, FORGEJO_URL=gitea.url, FORGEJO_ACCESS_TOKEN=token)
    assert result[0] == code and said in result[1], result[1]
    assert access == "write" or {request.method for request in sent} == {"GET"}


def test_each_failure_says_how_to_mend_it_and_hides_no_other_instance(run, gitea, redmine, proxy, tmp_path):
    guarded = proxy()
    guarded.on("GET", "", Answer(302, headers={"location": "/sso/login"}))
    tables = {
        "forgejo.down": (f"http://127.0.0.1:{free_port()}", "", "refused. Check the URL's port"),
        "forgejo.stale": (gitea.url, "0" * 40, "still valid"),
        "forgejo.swapped": (redmine.url, "", "No Forgejo or Gitea answers"),
        "forgejo.guarded": (guarded.url, "", "single sign-on"),
        "forgejo.public": (gitea.url, "", "anonymous, so only public reads work. Set token"),
        "redmine.stale": (redmine.url, "1" * 40, "My account"),
        "redmine.swapped": (gitea.url, "", "No Redmine answers"),
    }
    text = "".join(f'[{name}]\nurl = "{url}"\ntoken = "{token}"\n' for name, (url, token, _) in tables.items())
    (tmp_path / "settings.toml").write_text(text)
    code, out, _ = run("doctor", "--config", str(tmp_path / "settings.toml"))
    assert code == 1 and "0" * 40 not in out and out.count("FAIL") == 6
    for report, (name, (*_, said)) in zip(out.replace("\n  ", " ").splitlines()[:-2], tables.items(), strict=True):
        assert report.startswith(name) and said in report, report


def test_the_policy_is_shown_and_holds_in_a_shell(run, proxy):
    stub = proxy()
    environment = {"REDMINE_URL": stub.url, "REDMINE_API_KEY": "key", "FORGEHAND_DENY": "redmine"}
    code, out, _ = run("doctor", "--branches", "agent/*", "--branches", "docs", **environment)
    assert code == 0 and "--branches agent/*,docs" in out and "--deny redmine, which switches off: " in out
    code, _, error = run("call", "getIssue", "issueId=1", **environment)
    assert code == 1 and "--deny redmine" in error and not stub.requests
    assert "getIssue" not in run("tools", **environment)[1]
