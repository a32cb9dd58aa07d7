"""Flags, variables and the settings file."""

import pytest

from forgehand.core.config.instances import FORGEJO, REDMINE
from forgehand.core.config.settings import load_settings
from forgehand.core.errors import InvalidInput

FILE = """\
access = "read"  # für alle
timeout = 5
max-reply-bytes = 3000

[forgejo.default]
url = "git.example.org"
token = "filed-token"

[forgejo.Public]
url = "https://code.example.org"

[redmine.tickets]
url = "https://example.org/redmine/"
token_env = "TICKETS_KEY"
"""


@pytest.fixture
def load(tmp_path):
    def load(saved=FILE, flags=None, **environment):
        path = tmp_path / "forgehand.toml"
        path.write_bytes(saved if isinstance(saved, bytes) else saved.encode())
        return load_settings(flags or {}, {"FORGEHAND_CONFIG": str(path), "TICKETS_KEY": " key\r\n", **environment})

    return load


def test_flags_win_over_the_environment_and_that_over_the_file(load):
    settings = load(flags={"timeout": "7"}, FORGEHAND_TIMEOUT="6", FORGEHAND_ACCESS=" FULL ", FORGEHAND_FORMAT="")
    assert (settings.timeout, settings.access, settings.max_reply_bytes, settings.format) == (7, "full", 3000, "text")


def test_instances_go_by_name_or_default(load):
    settings = load()
    assert settings.instance(FORGEJO, None).token == "filed-token"
    assert settings.instance(FORGEJO, "public").url == "https://code.example.org"
    assert settings.instance(REDMINE, None).token == "key"
    assert "filed-token" not in repr(settings)
    with pytest.raises(InvalidInput, match="Choose from: default, Public"):
        settings.instance(FORGEJO, "other")
    with pytest.raises(InvalidInput, match="Pass instance: work, Public"):
        load(FILE.replace("default", "work")).instance(FORGEJO, None)


def test_the_files_token_stays_with_the_files_address(load):
    assert load(FORGEJO_URL="other.example.org").instance(FORGEJO, None).token is None
    assert load(FORGEJO_URL="https://git.example.org/").instance(FORGEJO, None).token == "filed-token"


@pytest.mark.parametrize(
    ("pasted", "url"),
    [
        (" Git.Example.org/ \n", "https://git.example.org"),
        ("HTTP://example.org:3000/Git/api/v1/", "http://example.org:3000/Git"),
        ("example.org:8443/?tab=1#top", "https://example.org:8443"),
        ("http://[::1]:3000", "http://[::1]:3000"),
    ],
)
def test_a_url_works_as_pasted(pasted, url):
    assert load_settings({}, {"FORGEJO_URL": pasted}).instance(FORGEJO, None).url == url


@pytest.mark.parametrize(
    "pasted",
    [
        "ssh://example.org",
        "git@example.org:a/b",
        "https//example.org",
        "http:/example.org",
        "a b",
        "u:secret@example.org",
    ],
)
def test_what_is_no_web_address_is_refused_unquoted(pasted):
    with pytest.raises(InvalidInput, match="FORGEJO_URL") as refusal:
        load_settings({}, {"FORGEJO_URL": pasted})
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    "saved",
    [
        FILE.replace("\n", "\r\n").encode("utf-8-sig"),
        FILE.encode("utf-16"),
        FILE.rstrip(),
        FILE.replace("[forgejo", "[Forgejo").replace("url", "URL").replace("default", "Default"),
    ],
    ids=["notepad", "powershell", "no final newline", "letter case"],
)
def test_the_file_works_as_people_save_it(load, saved):
    assert load(saved) == load()


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (FILE.encode("cp1252"), "Save it as UTF-8"),
        (FILE.replace('"filed-token"', "filed-token"), "line 7"),
        (FILE.replace('"filed-token"', '["filed-token"]'), r"token in \[forgejo.default\] is not text"),
        (FILE.replace("access", "acess"), r"forgehand.toml: Unknown .* Did you mean access"),
        (FILE.replace("forgejo.default", "forgejo"), "needs a name"),
        (FILE.replace("TICKETS_KEY", "filed-token"), "is not set"),
        (FILE + 'token = "filed-token"', "both token and token_env"),
        (FILE + 'access = "full"', r"In \[redmine.tickets\]: Unknown argument 'access'"),
    ],
)
def test_a_faulty_file_is_explained_without_its_token(load, saved, cause):
    with pytest.raises(InvalidInput, match=cause) as refusal:
        load(saved)
    assert "filed-token" not in str(refusal.value)


@pytest.mark.parametrize(
    ("flags", "environment", "cause"),
    [
        ({}, {"FORGEHAND_TIMEOUT": "soon"}, "In FORGEHAND_TIMEOUT"),
        ({"max_reply_bytes": "10"}, {}, "In --max-reply-bytes: .* at least 2000"),
        ({"config": "~no-such-user/forgehand.toml"}, {}, "Cannot read"),
        ({}, {"REDMINE_API_KEY": "two\nlines"}, "REDMINE_API_KEY holds characters"),
    ],
)
def test_a_bad_value_is_traced_to_its_source(flags, environment, cause):
    with pytest.raises(InvalidInput, match=cause):
        load_settings(flags, environment)


def test_an_emptied_key_of_the_file_does_not_fall_back_on_a_wider_default(tmp_path):
    (tmp_path / "settings.toml").write_text('access = ""')
    with pytest.raises(InvalidInput, match="access is empty"):
        load_settings({"config": str(tmp_path / "settings.toml")}, {})


@pytest.mark.parametrize("typed", ["acme/*,redmine:web", " ACME/* ; Redmine:Web ", ["forgejo:acme/*", "redmine:web"]])
def test_allow_as_people_type_it(typed):
    allowlist = load_settings({"allow": typed}, {}).allowlist
    assert [allowlist.admits(FORGEJO, name) for name in ("Acme/web", "acme2/web", "other/acme")] == [True, False, False]
    assert [allowlist.admits(REDMINE, name) for name in ("web", "web-old")] == [True, False]


@pytest.mark.parametrize("typed", ["", " ", "acme", "acme/web/src", "redmine:", "redmine:7", "jira:web"])
def test_an_allow_that_would_not_confine_as_meant_is_refused(typed):
    with pytest.raises(InvalidInput, match=r"(?i)allow"):
        load_settings({}, {"FORGEHAND_ALLOW": typed})
