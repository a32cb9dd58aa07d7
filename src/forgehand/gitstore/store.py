"""One repository's commits in the snapshot. Each is fetched once, and a ref `kept/SHA` marks it as complete."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial

from forgehand.core.errors import Unavailable, Unsupported
from forgehand.core.operations import Call
from forgehand.gitstore.lfs import Pointer
from forgehand.gitstore.program import Git, GitFailed, as_lines, find_git, git_in
from forgehand.gitstore.remote import Remote
from forgehand.snapshot.downloads import Place, occupied
from forgehand.snapshot.limits import MEGABYTE
from forgehand.snapshot.locks import locked_async
from forgehand.snapshot.store import size_of

MARKER_SIZE = 701  # of conflict markers: longer than any rule or underline that a file draws itself
MOST_PACKS = 40
_WATCH_SECONDS = 0.5
_ATTRIBUTES = f"* conflict-marker-size={MARKER_SIZE} -text -ident -working-tree-encoding -export-ignore -export-subst\n"
_LEFT_BY_A_FAILED_FETCH = (
    "*.lock",
    "refs/kept/*.lock",
    "objects/pack/tmp_*",
    "objects/pack/*.keep",
    "objects/pack/.tmp-*",
)


@dataclass(frozen=True)
class Store:
    call: Call
    remote: Remote
    git: Git
    place: Place
    expected_bytes: int
    with_history: bool
    lfs_data: dict[Pointer, bytes] = field(default_factory=dict)  # of the files that this call has checked in

    @property
    def exists(self) -> bool:
        return self.git.folder.is_dir()

    async def fetch(self, *commits: str) -> None:
        """Pass only full shas that the forge has shown to this caller in this call: the store does not check access."""
        if not self._lacking(commits):
            return
        self.place.stage.doing = f"Waiting for another fetch of {self.remote.name}"
        turn = self.call.shared.get_or_create(self.git.folder, asyncio.Lock)
        async with turn, locked_async(self.place.slot.folder / "fetching"):
            if not self.exists:
                await self._create(commits[0])
            if lacking := self._lacking(commits):
                self.place.grew = True
                await self._bring(lacking)
        self.place.stage.doing = f"Working in {self.remote.name}"

    async def keep(self, *commits: str) -> None:
        updates = "".join(f"update refs/kept/{commit} {commit}\n" for commit in commits)
        await self.git.run("update-ref", "--stdin", stdin=updates.encode())  # if this fails, they are looked for again

    def _lacking(self, commits: Iterable[str]) -> list[str]:
        return [commit for commit in dict.fromkeys(commits) if not (self.git.folder / "refs/kept" / commit).exists()]

    async def _create(self, commit: str) -> None:
        self._check_size(self.expected_bytes)
        with self.place.slot.drafting() as draft:
            (draft / "info").mkdir(parents=True)
            (draft / "info/attributes").write_text(_ATTRIBUTES)
            algorithm = "sha256" if len(commit) == 64 else "sha1"
            form = f"--object-format={algorithm}"
            await replace(self.git, folder=draft).output("init", "--quiet", "--bare", "--template=", form)
            draft.rename(self.git.folder)

    async def _bring(self, commits: list[str]) -> None:
        self._remove_leftovers()
        check = ("rev-list", "--quiet", "--objects", "--stdin", "--not", "--all")
        if (await self.git.run(*check, stdin=as_lines(commits))).status:
            transfer = partial(self.remote.fetch, self.git, commits, with_history=self.with_history)
            try:
                await self._watching(asyncio.ensure_future(self.call.downloading(transfer)))
            except BaseException:
                self._remove_leftovers()  # a partial pack, which may be what filled the disk
                raise
        await self.keep(*commits)
        if len(list(self.git.folder.glob("objects/pack/*.pack"))) > MOST_PACKS:
            await self.git.run("repack", "-d", "-q", "-n", "--geometric=2")

    def _remove_leftovers(self) -> None:
        for pattern in _LEFT_BY_A_FAILED_FETCH:
            for leftover in list(self.git.folder.glob(pattern)):
                leftover.unlink(missing_ok=True)

    async def _watching(self, transfer: asyncio.Future[None]) -> None:
        """Watches the real size, since the size that the forge reports can be out of date."""
        try:
            while not (await asyncio.wait([transfer], timeout=_WATCH_SECONDS))[0]:
                size = await asyncio.to_thread(size_of, self.git.folder / "objects/pack")
                self.place.stage.doing = f"Fetching {self.remote.name}: {size // MEGABYTE} MB"
                self._check_size(size)
            transfer.result()
        finally:
            transfer.cancel()
            await asyncio.wait([transfer])

    def _check_size(self, size: int) -> None:
        most = self.call.settings.max_repository_mb
        if size > most * MEGABYTE:
            cause = f"{self.remote.name} takes {size / MEGABYTE:,.0f} MB, over the limit of {most:,} MB for git's work"
            raise Unsupported(cause, "Use a clone, or raise --max-repository-mb")

    async def discard_if_damaged(self) -> None:
        if self.exists and (await self.git.run("fsck", "--connectivity-only", "--no-dangling")).status:
            with self.place.slot.drafting() as draft, suppress(OSError):
                shutil.move(self.git.folder, draft)
            raise Unavailable(
                f"The cached copy of {self.remote.name} was damaged, and has been discarded", "Call again"
            )


@asynccontextmanager
async def opened(
    call: Call, remote: Remote, like: str, expected_bytes: int, *, with_history: bool = True
) -> AsyncIterator[Store]:
    """`like` is any sha of the repository. Commits without their history go in a store of their own."""
    program, _ = await find_git(call)
    key = f"git {remote.identity} {len(like)} {with_history}"
    async with occupied(call, remote.connection.instance.url, key, f"Working in {remote.name}") as place:
        git = git_in(call, program, place.slot.folder / "git")
        store = Store(call, remote, git, place, expected_bytes, with_history)
        try:
            yield store
        except GitFailed:
            await store.discard_if_damaged()
            raise
