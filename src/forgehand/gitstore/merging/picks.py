"""The commits that `git cherry-pick -x` and `git revert` would write. Messages and names stay bytes, as in git."""

import re
from dataclasses import dataclass, field

from forgehand.gitstore.merging.merges import Merged, replay
from forgehand.gitstore.objects import Person, tree_of
from forgehand.gitstore.program import Git
from forgehand.gitstore.store import Store

_PROBE = b"Forgehand-probe: here"


@dataclass(frozen=True)
class Original:
    sha: str
    parents: list[str]
    author: bytes  # with the address and the time
    message: bytes
    committer: bytes  # the address
    committed_at: int

    @property
    def subject(self) -> bytes:
        return self.message.partition(b"\n")[0]


@dataclass
class Replayed:
    tip: str
    taken: list[Original] = field(default_factory=list)
    skipped: list[Original] = field(default_factory=list)  # which would have changed nothing
    conflict: tuple[Original, Merged] | None = None  # the commit at which it stopped


async def originals(git: Git, *revisions: str) -> list[Original]:
    """The commits that `git log` lists for those arguments, in UTF-8."""
    fields = "--format=%H%x00%P%x00%an <%ae> %ad%x00%ce%x00%ct%x00%B"
    values = (await git.output("log", "-z", "--date=raw", fields, *revisions, "--")).split(b"\0")
    commits = []
    for at in range(0, len(values) - 1, 6):
        sha, parents, author, committer, time, message = values[at : at + 6]
        message = re.sub(rb"\A(?:[ \t\r]*\n)+", b"", message)
        commits.append(Original(sha.decode(), parents.decode().split(), author, message, committer, int(time or 0)))
    return commits


async def replay_each(store: Store, onto: str, commits: list[Original], me: Person, *, backwards: bool) -> Replayed:
    """Picks the commits, which come oldest first, or reverts them from the newest on."""
    git = store.git
    replayed = Replayed(onto)
    if backwards:
        commits = commits[::-1]
    for commit in commits:
        parent = commit.parents[0] if commit.parents else None  # for a merge, the branch that it went into
        if backwards:
            merged = await replay(store, replayed.tip, before=commit.sha, after=parent)
        else:
            merged = await replay(store, replayed.tip, before=parent, after=commit.sha)
        if merged.conflicts:
            replayed.conflict = (commit, merged)
            break
        if merged.tree == await tree_of(git, replayed.tip):
            replayed.skipped.append(commit)
            continue
        if backwards:
            message = _revert_message(commit)
            author = None
        else:
            message = await _pick_message(git, commit)
            author = commit.author
        replayed.tip = await write_commit(git, merged.tree, replayed.tip, message, me, author)
        replayed.taken.append(commit)
    return replayed


async def _pick_message(git: Git, commit: Original) -> bytes:
    message = commit.message.removesuffix(b"\n") + b"\n"
    if not await _ends_in_trailers(git, message):
        message += b"\n"
    return await git.output("stripspace", stdin=message + f"(cherry picked from commit {commit.sha})\n".encode())


def _revert_message(commit: Original) -> bytes:
    reverted = commit.subject.removeprefix(b'Revert "')
    if reverted != commit.subject and not reverted.startswith(b'Revert "'):
        subject = b'Reapply "' + reverted  # as git does since 2.43
    else:
        subject = b'Revert "%b"' % commit.subject
    body = f"This reverts commit {commit.sha}"
    if len(commit.parents) > 1:
        body += f", reversing\nchanges made to {commit.parents[0]}"
    return b"%b\n\n%b.\n" % (subject, body.encode())


async def write_commit(git: Git, tree: str, parent: str, message: bytes, me: Person, author: bytes | None) -> str:
    """commit-tree would tidy the author's name, and so drop the dot of a "Jr."."""
    committer = (await git.output("var", "GIT_COMMITTER_IDENT", variables=me.variables("COMMITTER"))).strip()
    header = b"tree %b\nparent %b\n" % (tree.encode(), parent.encode())
    commit = header + b"author %b\ncommitter %b\n\n%b" % (author or committer, committer, message)
    return await git.line("hash-object", "-t", "commit", "-w", "--literally", "--stdin", stdin=_as_utf8(commit))


async def _ends_in_trailers(git: Git, message: bytes) -> bool:
    """git's rules for that are intricate, so it is asked to add a trailer. It starts a paragraph if there is none."""
    arguments = ["--no-divider", "--if-exists=add", f"--trailer={_PROBE.decode()}"]
    before = (await git.output("interpret-trailers", *arguments, stdin=message)).rpartition(_PROBE)[0]
    last_line = before.removesuffix(b"\n").rpartition(b"\n")[2]
    return bool(last_line.strip())


def _as_utf8(data: bytes) -> bytes:
    """git treats bytes that are not UTF-8 as Latin-1."""
    text = data.decode(errors="surrogateescape")
    return re.sub("[\udc80-\udcff]", lambda stray: chr(ord(stray[0]) - 0xDC00), text).encode()
