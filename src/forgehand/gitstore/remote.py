"""A repository's address, and git's transfers from and to it. They take the same route as the instance's API."""

import base64
import os
import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from forgehand.core.config.network import DIRECT
from forgehand.core.errors import Failure, Forbidden, Interrupted, OutcomeUnknown, Unavailable, Unsupported
from forgehand.core.http.connection import Connection
from forgehand.core.operations import Call
from forgehand.core.operations.call import Target
from forgehand.core.replies import first_few
from forgehand.core.writes.gate import Accepted, through_gate
from forgehand.gitstore.program import Config, Git, Result, as_lines, find_git, git_in

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_REFUSED = re.compile(
    r"returned error: (30\d|40[0-8])|could not read Username|Authentication failed|not found|not valid"
)
_UNAUTHENTICATED = re.compile(r"(returned error:|HTTP) 401|could not read Username|Authentication failed")
_MISSING = re.compile(r"not our ref|couldn't find remote ref|unadvertised object")
_PASS_GIT = "Check that the instance allows git over HTTP, and that any proxy lets /info/refs and /git-* through"


class Refused(Forbidden):
    """The server rejected a push, or the branch had moved. `cause` holds the server's message."""


def basic_authorization(token: str) -> str:
    """Over git, Gitea enforces a token's scopes only if it is sent in this form."""
    return "Basic " + base64.b64encode(f"{token}:x-oauth-basic".encode()).decode()


@dataclass(frozen=True)
class Branches:
    default: str | None
    tips: dict[str, str]


@dataclass(frozen=True)
class Remote:
    connection: Connection
    path: str
    name: str  # for messages
    identity: str  # unlike the name, this is never reused for another repository

    async def fetch(self, git: Git, commits: list[str], *, with_history: bool) -> None:
        depth = [] if with_history else ["--depth=1"]
        # --keep has it store one pack, all or nothing, and not a small fetch's objects one by one.
        options = ["--keep", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--progress", *depth]
        result = await self._run(git, "fetch", *options, "--stdin", "--", self._url, stdin=as_lines(commits))
        if result.status and _MISSING.search(result.errors):
            cause = f"The forge does not serve the commit {first_few(commits, 3, ' or ')} of {self.name}"
            raise Interrupted(cause, "If it was pushed a moment ago, try again")
        if result.status:
            raise self._failure("fetch", result)

    async def branches(self, call: Call) -> Branches:
        program, _ = await find_git(call)
        with TemporaryDirectory() as folder:  # this needs no repository
            git = git_in(call, program, Path(folder))
            result = await self._run(git, "ls-remote", "--symref", "--", self._url, "HEAD", "refs/heads/*")
        if result.status:
            raise self._failure("read", result)
        listing = result.output.decode(errors="replace")
        default = re.search(r"(?m)^ref: refs/heads/(.+)\tHEAD$", listing)
        tips = {name: sha for sha, name in re.findall(r"(?m)^(\w+)\trefs/heads/(.+)$", listing)}
        return Branches(default[1] if default else None, tips)

    async def push(self, call: Call, git: Git, commit: str, branch: str, expected: str | None) -> None:
        """Moves the branch only if it is at `expected` or, with None, does not exist. `commit` descends from it."""

        async def send(accepted: Accepted) -> None:
            await self._push(git, commit, branch, expected)
            accepted()

        await through_gate(call, Target(self.connection.instance, self.name, "push to", branch), send)

    async def _push(self, git: Git, commit: str, branch: str, expected: str | None) -> None:
        ref = f"refs/heads/{branch}"
        options = ["--porcelain", "--no-verify", f"--force-with-lease={ref}:{expected or ''}"]
        result = await self._run(git, "push", *options, "--", self._url, f"{commit}:{ref}")
        verdict = re.search(r"(?m)^!\t\S+\t(.*)", result.output.decode(errors="replace"))
        if not result.status:
            return
        if verdict and "rejected" in verdict[1]:
            said = (line.strip() for line in re.findall(r"(?m)^remote:(.*)", result.errors))
            raise Refused(" ".join(filter(None, said))[:600] or verdict[1])
        if _UNAUTHENTICATED.search(result.errors):
            raise self._failure("push to", result)
        if status := re.search(r"RPC failed; HTTP (4\d\d)", result.errors):
            raise Refused(f"It, or a proxy before it, answered {status[1]}")
        if re.search("unable to access|not found", result.errors):
            raise self._failure("push to", result)  # it failed before any object was sent
        raise OutcomeUnknown(f"The answer to the push was lost: {result.reason}")

    @property
    def _url(self) -> str:
        return self.connection.instance.url + self.path

    def _failure(self, verb: str, result: Result) -> Failure:
        cause = f"git could not {verb} {self.name}: {result.reason}"
        if "No space left" in result.errors:
            return Unavailable(cause, "Make room, or set --cache-dir")
        if re.search("(?i)certificate|ssl", result.reason):
            return Unavailable(
                cause, "Set ca_bundle, and any client_cert, in the instance's table of the settings file"
            )
        if _UNAUTHENTICATED.search(result.errors) and (failure := self.connection.sign_in_failure()):
            return failure
        if _REFUSED.search(result.errors):
            kind = Forbidden if verb == "push to" else Unsupported
            return kind(cause, f"Check the token's rights. {_PASS_GIT}")
        return Interrupted(cause, "Try again")

    async def _run(self, git: Git, *arguments: str, stdin: bytes = b"") -> Result:
        proxies = {}
        if self.connection.instance.network.proxy is None:  # left to the environment
            for name in _PROXY_VARIABLES:
                if value := os.environ.get(name) or os.environ.get(name.upper()):
                    proxies[name] = value
        return await git.run(*arguments, stdin=stdin, config=self._config(git), variables=proxies)

    def _config(self, git: Git) -> Config:
        instance = self.connection.instance
        token = self.connection.token
        network = instance.network
        headers = list(network.headers)
        if token:
            headers.append(("Authorization", basic_authorization(token)))
        bundle = network.ca_bundle or os.environ.get("SSL_CERT_FILE")
        folder = git.folder if bundle else os.environ.get("SSL_CERT_DIR")  # a bundle replaces the system's
        optional = {
            "http.sslCAInfo": bundle,
            "http.sslCAPath": folder,
            "http.sslCert": network.client_cert,
            "http.sslKey": network.client_key,
            "http.proxy": "" if network.proxy == DIRECT else network.proxy,
        }
        config = [
            (f"protocol.{instance.url.partition(':')[0]}.allow", "always"),
            ("http.followRedirects", "false"),
            # Some proxies refuse the chunked encoding that git uses for larger requests.
            ("http.postBuffer", str(16 << 20)),
            ("http.lowSpeedLimit", "1"),
            ("http.lowSpeedTime", str(max(round(self.connection.settings.timeout), 1))),
        ]
        config += [("http.extraHeader", f"{name}: {value}") for name, value in headers]
        config += [(key, str(value)) for key, value in optional.items() if value is not None]
        return config
