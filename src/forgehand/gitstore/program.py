"""Runs the git program, isolated from the user's configuration, hooks and credentials.

The program works better than a library binding: libgit2 took four times as long to blame a much-changed file in a
history of 20,000 commits, and its wheels cannot read a SHA-256 repository.
"""

import asyncio
import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from subprocess import PIPE

from forgehand.core.errors import InvalidInput, Unavailable, Unsupported
from forgehand.core.operations import Call
from forgehand.core.shares import FairSemaphore
from forgehand.snapshot.limits import MEGABYTE
from forgehand.snapshot.processes import inherited, started

OLDEST = (2, 38)  # the first version that merges without a working tree
LONGEST_ARGUMENT = 10_000

Config = Sequence[tuple[str, str]]

_INHERITED = ("PATH", "SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_", "GIT_EXEC_PATH", "TMP", "TEMP")
_VARIABLES = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_DEFAULT_REF_FORMAT": "files",
    "GIT_FLUSH": "0",
    "LC_ALL": "C.UTF-8",
}
_CONFIG = (
    ("core.hooksPath", os.devnull),
    ("core.quotePath", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("protocol.allow", "never"),
)


class GitFailed(Unavailable):
    """git refused a command that should have worked."""


@dataclass(frozen=True)
class Result:
    status: int
    output: bytes
    errors: str

    @property
    def reason(self) -> str:
        """The last lines that git printed, without its progress."""
        lines = (line.strip() for line in re.split("[\r\n]", self.errors))
        messages = [line for line in lines if line and not re.search(r"\d% \(|objects: \d", line)]
        return " ".join(messages[-4:])[:600]


@dataclass(frozen=True)
class Git:
    program: str
    folder: Path
    most_mb: int  # of one command's output
    commands: FairSemaphore  # a running command waits for no lock or other slot, so it can be awaited under any

    async def run(
        self, *arguments: str, stdin: bytes = b"", config: Config = (), variables: Mapping[str, str] | None = None
    ) -> Result:
        """`config` is passed in the environment, where other users cannot read it."""
        if any("\0" in argument or len(argument) > LONGEST_ARGUMENT for argument in arguments):
            raise InvalidInput(f"git takes no text with a NUL, or of over {LONGEST_ARGUMENT:,} characters", "Change it")
        settings = [*_CONFIG, *config]
        environment = inherited(_INHERITED) | _VARIABLES | dict(variables or {})
        environment |= {"GIT_DIR": str(self.folder), "HOME": str(self.folder), "GIT_CONFIG_COUNT": str(len(settings))}
        for number, (key, value) in enumerate(settings):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        async with self.commands.slot(), started((self.program, *arguments), environment, PIPE, self.folder) as process:
            assert process.stdin and process.stdout and process.stderr
            with suppress(ConnectionError):  # it may have failed before reading
                process.stdin.write(stdin)
                process.stdin.close()
            errors = asyncio.ensure_future(process.stderr.read())
            try:
                output = await self._read(process.stdout)
            except BaseException:
                errors.cancel()
                await asyncio.wait([errors])
                raise
            return Result(await process.wait(), output, (await errors).decode(errors="replace"))

    async def output(
        self, *arguments: str, stdin: bytes = b"", config: Config = (), variables: Mapping[str, str] | None = None
    ) -> bytes:
        result = await self.run(*arguments, stdin=stdin, config=config, variables=variables)
        if result.status:
            raise GitFailed(f"git {arguments[0]} failed: {result.reason or result.status}", "Try again")
        return result.output

    async def line(self, *arguments: str, stdin: bytes = b"", variables: Mapping[str, str] | None = None) -> str:
        return (await self.output(*arguments, stdin=stdin, variables=variables)).decode(errors="replace").strip()

    async def _read(self, stream: asyncio.StreamReader) -> bytes:
        output = bytearray()
        while chunk := await stream.read(MEGABYTE):
            output += chunk
            if len(output) > self.most_mb * MEGABYTE:
                cause = f"git's answer is over the limit of {self.most_mb} MB"
                raise Unsupported(cause, "Ask for less, or raise --max-response-mb")
        return bytes(output)


def as_lines(names: Iterable[str]) -> bytes:
    """For git's standard input, which takes more names than a command line holds."""
    return "".join(f"{name}\n" for name in names).encode()


def git_in(call: Call, program: str, folder: Path) -> Git:
    make = partial(FairSemaphore, call.settings.git_commands, "git", "--git-commands")
    return Git(program, folder, call.settings.max_response_mb, call.shared.get_or_create("git commands", make))


async def find_git(call: Call) -> tuple[str, str]:
    """The program's path and version."""
    named = call.settings.git
    next_step = f"Install git {OLDEST[0]}.{OLDEST[1]} or newer where forgehand runs, or name it with --git"

    async def load() -> tuple[str, str]:
        path = shutil.which(os.path.expanduser(named))  # noqa: PTH111
        if named.lower() == "none" or not path:
            raise Unsupported("This needs the git program, which is missing or switched off", next_step)
        git = git_in(call, str(Path(path).absolute()), Path(path).absolute().parent)
        version = re.search(r"(\d+)\.(\d+)\S*", await git.line("version"))
        if not version or (int(version[1]), int(version[2])) < OLDEST:
            found = version[0] if version else path
            raise Unsupported(f"This needs a newer git than {found}", next_step)
        return git.program, version[0]

    return await call.shared.cached("git", 3600, load)
