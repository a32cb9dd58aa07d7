"""Links as people paste them, the choice of instance, and what only a stub can show."""

import pytest

from forgehand.core.config.instances import FORGEJO, REDMINE, Instance
from forgehand.links.addresses import locate, unwrapped
from tests.support.proxy import Answer

URL = "https://example.org/git/acme/web/issues/12"
INSTANCES = [
    Instance(REDMINE, "default", "https://example.org"),
    Instance(FORGEJO, "bot", "https://example.org/git"),
    Instance(FORGEJO, "default", "https://example.org/git"),
    Instance(FORGEJO, "lab", "http://lab.example.org:3000"),
]


def place(pasted):
    address = locate(unwrapped(pasted), INSTANCES)
    return address and (address.instance.backend.name, address.instance.name, "/".join(address.path))


@pytest.mark.parametrize(
    "pasted",
    [
        *(form.format(URL) for form in (" {}\n", "<{}>", "<{}|#12>.", "[a [b]]({})", '([a]({} "title")).', '"a":{}')),
        *(form.format(URL) for form in ("{}.", "({}),", "`{}`", "**{}**", "“{}”", "{}/", "{}?utm_source=a#top")),
        URL.removeprefix("https://"),
        URL.replace("https", "http"),
        URL.replace("https://example.org", "HTTPS://Example.ORG:443"),
        URL.replace("//", "//me:secret@"),
        URL.replace("git/acme", "%67it//%61cme"),
    ],
)
def test_a_link_as_it_is_pasted(pasted):
    assert place(pasted) == ("forgejo", "default", "acme/web/issues/12")


@pytest.mark.parametrize(
    ("pasted", "expected"),
    [
        ("example.org/issues/12", ("redmine", "default", "issues/12")),
        ("example.org/github/a", ("redmine", "default", "github/a")),
        ("(example.org/wiki/A_(b))", ("redmine", "default", "wiki/A_(b)")),
        ("<example.org/wiki/Etc.>", ("redmine", "default", "wiki/Etc.")),
        ("lab.example.org:3000/a/b", ("forgejo", "lab", "a/b")),
        ("git@example.org:a/b.git", ("forgejo", "default", "a/b.git")),
        ("ssh://git@lab.example.org:2222/a/b.git", ("forgejo", "lab", "a/b.git")),
        ("lab.example.org/a/b", None),
        ("https://example.org.example.net/git/a/b", None),
        ("https://example.org@example.net/git/a/b", None),
        ("ftp://example.org/git/a/b", None),
        ("https://example.org:port/git", None),
    ],
)
def test_the_instance_follows_from_the_link(pasted, expected):
    assert place(pasted) == expected


async def test_a_link_to_elsewhere_is_refused_and_never_fetched(connect, proxy):
    forge, elsewhere = proxy(prefix="/git"), proxy(prefix="/git")
    agent = await connect(forge=(forge.url, "token"))
    for root in (elsewhere.url, elsewhere.url.replace("//", "//me:secret@"), forge.url.removesuffix("/git")):
        refusal = await agent.error("open_link", link=f"{root}/acme/web/issues/1")
        assert "never fetched" in refusal and forge.url in refusal and "secret" not in refusal
    assert ". or .." in await agent.error("open_link", link=f"{forge.url}/a/b/%2e%2e/c")
    assert "at most" in await agent.error("open_link", link="[" * 100_000)
    assert "one link alone" in await agent.error("open_link", link=f"{forge.url}/a/b {forge.url}/a/c")
    assert not forge.requests and not elsewhere.requests


async def test_the_request_goes_to_the_instance_of_the_link(connect, proxy, tmp_path):
    stubs = {table: proxy() for table in ("forgejo.one", "forgejo.two", "redmine.one", "redmine.two")}
    config = tmp_path / "settings.toml"
    config.write_text("".join(f'[{table}]\nurl = "{stub.url}"\n' for table, stub in stubs.items()))
    agent = await connect(config=str(config))
    for table, stub in stubs.items():
        assert not stub.requests
        path = "a/b/pulls/1" if table.startswith("forgejo") else "issues/1"
        assert "not found" in await agent.error("open_link", link=f"{stub.url}/{path}")
        assert any(path in request.path for request in stub.requests)
    assert "whole URL" in await agent.error("open_link", link="a/b#1")


async def test_it_is_listed_with_redmine_alone(connect, proxy):
    agent = await connect(redmine=(proxy().url,))
    assert "open_link" in [tool.name for tool in (await agent.client.list_tools()).tools]
    for link in ("a/b#1", "forgejo://repo/a/b"):
        assert "FORGEJO_URL" in await agent.error("open_link", link=link)


def runs_answer(numbers, url):
    runs = [{"id": 5000 + number, "html_url": f"{url}/a/b/actions/runs/{number}"} for number in numbers]

    def answer(request):
        start = (int(request.query["page"]) - 1) * 30
        return Answer(body={"total_count": len(runs), "workflow_runs": runs[start : start + 30]})

    return answer


@pytest.mark.parametrize("number", [1, 1501, 2999])
async def test_an_old_run_is_found_in_few_requests(connect, proxy, number):
    forge = proxy()
    forge.on("GET", "/api/v1/version$", Answer(body={"version": "1.25.0"}))
    forge.on("GET", "/actions/runs$", runs_answer(range(2999, 0, -2), forge.url))
    await (await connect(forge=(forge.url,))).error("open_link", link=f"{forge.url}/a/b/actions/runs/{number}")
    paths = [request.path for request in forge.requests]
    assert f"/api/v1/repos/a/b/actions/runs/{5000 + number}" in paths
    assert paths.count("/api/v1/repos/a/b/actions/runs") <= 7


async def test_forgejo_counts_jobs_from_zero_and_names_the_attempt(connect, proxy):
    forge = proxy()
    forge.on("GET", "/version$", Answer(body={"version": "16.0.1+gitea-1.22.0"}))
    forge.on("GET", "/actions/runs$", runs_answer([7], forge.url))
    forge.on("GET", "/runs/5007/jobs$", Answer(body=[{"id": 91, "attempt": 2}, {"id": 90, "attempt": 1}]))
    forge.on("GET", "/jobs/91/logs$", Answer(body=b"The second job\n"))
    agent, job = await connect(forge=(forge.url,)), f"{forge.url}/a/b/actions/runs/7/jobs/1"
    assert "The second job" in await agent.text("open_link", link=f"{job}/attempt/2")
    assert "only the latest, 2" in await agent.error("open_link", link=f"{job}/attempt/1")
