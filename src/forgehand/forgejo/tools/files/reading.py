"""Reading one file."""

import base64
import dataclasses
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Annotated

from forgehand.core.encoding import decode, is_binary, is_utf8
from forgehand.core.errors import InvalidInput, NotFound, Unsupported
from forgehand.core.operations import Effect, Group, Id, Offset, Page, Resource, Text, operation
from forgehand.core.parallel import gather_limited
from forgehand.core.records import Record, converted
from forgehand.core.replies import Continuation, Image, marker
from forgehand.documents.options import ReadOptions
from forgehand.documents.reader import read_document, read_whole
from forgehand.documents.reply import Document
from forgehand.forgejo import uris
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.files.blobs import file_bytes, is_lfs_pointer
from forgehand.forgejo.domain.files.paths import FilePath
from forgehand.forgejo.domain.files.trees import Tree
from forgehand.forgejo.domain.git.refs import is_full_sha, resolve_ref
from forgehand.snapshot.downloads import RemoteFile

MOST_AT_ONCE = 50
_STRIDE_CHARS = 1 << 16


class RawContents(Record, frozen=True):
    type: str = ""
    sha: str = ""
    size: int = 0
    content: str = ""
    target: str | None = None
    submodule_git_url: str | None = None
    last_commit_sha: str = ""


@dataclass(frozen=True)
class File:
    path: str
    sha: str
    size: int | None = None
    type: str | None = None  # symlink or submodule; absent for a file
    target: str | None = None
    lines: str | None = None
    no_final_newline: bool | None = None
    encoding: str | None = None  # absent for UTF-8
    extracted_from: str | None = None  # the document's format
    note: str | None = None
    content: Text | None = None
    content_base64: Text | None = None
    image: Image | None = None


@dataclass(frozen=True)
class Lines(Group):
    start_line: Id = 1
    end_line: Id | None = None
    offset: Annotated[Offset, "characters to skip"] = 0

    def of(self, file: File, text: str, again: Continuation) -> File:
        """`file` with these lines of `text` as its content."""
        breaks = text.count("\n")
        total = breaks
        if text and not text.endswith("\n"):
            total += 1
        first = self.start_line
        last = min(self.end_line or total, total)
        if first > max(last, 1):
            raise InvalidInput(f"start_line {first} is past end_line or the file's {total} lines", "Lower it")
        start = _past_lines(text, first - 1)
        shown_from = start + self.offset

        def explain_cut(kept: int) -> str:
            end = shown_from + kept
            line = first + text.count("\n", start, end)
            column = end - text.rfind("\n", 0, end) - 1
            if column:
                shown = f"lines {first}-{line} of {total}, the last in part"
            else:
                shown = f"lines {first}-{line - 1} of {total}"
            return marker(shown, again.with_arguments(start_line=line, offset=column or None))

        content = Text(text[shown_from : _past_lines(text, last)], explain_cut)
        if not file.extracted_from:
            content = content.exact_from_line(first + text.count("\n", start, shown_from))
        return dataclasses.replace(
            file,
            lines=f"{first}-{last} of {total}" if (first, last) != (1, total) else None,
            no_final_newline=last > breaks or None,
            content=content,
        )


def _past_lines(text: str, count: int) -> int:
    """The position where the first `count` lines end.

    Only LF ends a line, as in git. Splitting the text into a list would take many times its memory.
    """
    for start in range(0, len(text), _STRIDE_CHARS):
        stride = text[start : start + _STRIDE_CHARS]
        breaks = stride.count("\n")
        if breaks >= count:
            return start + len(stride) - len(stride.split("\n", count)[-1])
        count -= breaks
    return len(text)


def _as_resource(file: File) -> File:
    """A resource holds only text, and takes no options, so it says which tool has the rest."""
    if file.content or file.type:
        return file
    what = "An image. get_file_contents shows it" if file.image else "Not text. Call get_file_contents"
    return dataclasses.replace(file, image=None, note=f"{what}; with as_base64 it gives the bytes.")


FILE = Resource(
    uris.REPO.template + "/file/{+filepath}{?ref}", view=_as_resource, body="content", body_type="text/plain"
)


@operation(Effect.READ, listed=True, resource=FILE, words="source readme repository", includes=("get_files",))
async def get_file_contents(
    repo: Repo, filepath: FilePath, lines: Lines, ref: str | None = None, as_base64: bool = False
) -> File:
    """Read a file, document or image, with the sha that writes need.

    A document comes as text.
    """
    return await _file(repo, filepath, lines, ref, repo.call.again(), as_base64=as_base64)


async def _file(
    repo: Repo, filepath: str, lines: Lines, ref: str | None, origin: Continuation, *, as_base64: bool
) -> File:
    found = await _contents(repo, filepath, ref)
    file = File(filepath, found.sha)
    if found.type != "file":
        target = found.target or found.submodule_git_url
        return dataclasses.replace(file, type=found.type, target=target)
    commit, data = await _commit_and_bytes(repo, filepath, ref, found)
    file = dataclasses.replace(file, size=len(data))
    if is_lfs_pointer(data):
        file = dataclasses.replace(file, note="This is an LFS pointer: the forge does not hold the file's data.")
    # The marker names the commit, so that a push between two windows cannot mix two versions.
    again = origin.with_arguments(ref=commit)
    if as_base64:
        if lines.start_line != 1 or lines.end_line:
            raise InvalidInput("as_base64 gives bytes, which have no lines", "Leave out start_line and end_line")
        encoded = Text.window(base64.b64encode(data).decode(), again, lines.offset)
        return dataclasses.replace(file, content_base64=encoded)
    is_pdf = data.startswith(b"%PDF-")  # a PDF can be entirely ASCII
    if is_utf8(data) and not is_pdf:
        return lines.of(file, data.decode(), again)
    if is_pdf or is_binary(data):
        return await _extracted(repo, file, data, lines, again)
    text, encoding = decode(data)
    note = "Decoded text: do not write it back. edit_file keeps the encoding."
    return lines.of(dataclasses.replace(file, encoding=encoding, note=note), text, again)


@operation(Effect.READ, words="multiple batch", includes=("get_file_contents",))
async def get_files(repo: Repo, filepaths: list[FilePath], ref: str | None = None) -> Page[File]:
    """Read several files at once, all from one commit, each as get_file_contents does. Images are only named."""
    paths = list(dict.fromkeys(filepaths))
    if not 0 < len(paths) <= MOST_AT_ONCE:
        raise InvalidInput(f"filepaths takes 1 to {MOST_AT_ONCE} paths", "Correct it")
    commit = await resolve_ref(repo, ref)

    async def read(path: str) -> File:
        again = repo.continuation("get_file_contents", filepath=path)
        try:
            file = await _file(repo, path, Lines(), commit, again, as_base64=False)
        except (InvalidInput, NotFound, Unsupported) as failure:
            return File(path, "", note=str(failure))
        return _as_resource(file) if file.image else file

    files = await gather_limited(read, paths)
    return Page(files, len(files), lambda shown: repo.call.again(filepaths=paths[shown:], ref=commit))


@operation(Effect.READ, words="docx spreadsheet", includes=("get_file_contents", "get_files"))
async def read_repo_document(repo: Repo, filepath: FilePath, options: ReadOptions, ref: str | None = None) -> Document:
    """Search a PDF, Office file or archive in a repository, see one of its pages as an image, or read it by OCR."""
    found = await _contents(repo, filepath, ref)
    if found.type != "file":
        raise InvalidInput(f"{filepath} is a {found.type}", "Read it with get_file_contents")
    _, data = await _commit_and_bytes(repo, filepath, ref, found)
    return await read_document(repo.call, _as_remote(repo, filepath, found.sha, data), options)


async def whole_file(repo: Repo, filepath: str, ref: str | None) -> bytes:
    found = await _contents(repo, filepath, ref)
    if found.type != "file":
        raise InvalidInput(f"{filepath} is a {found.type}", "Name a file")
    _, data = await _commit_and_bytes(repo, filepath, ref, found)
    if is_lfs_pointer(data):
        raise NotFound(f"The forge does not hold the data of {filepath}, only an LFS pointer", "Push it again")
    return data


async def _contents(repo: Repo, path: str, ref: str | None) -> RawContents:
    found = await repo.find(object, "contents", *path.split("/"), ref=ref)
    if not found:  # Forgejo answers [] for every path of an empty repository
        commit = await resolve_ref(repo, ref)
        if ref and not is_full_sha(ref):  # Gitea takes no short sha and no refs/heads/ here
            found = await repo.find(object, "contents", *path.split("/"), ref=commit)
        if not found:
            raise await Tree(repo, commit).missing(path)
    if isinstance(found, list):
        raise InvalidInput(f"{path} is a directory", "List it with list_directory")
    return converted(RawContents, found)


async def _commit_and_bytes(repo: Repo, filepath: str, ref: str | None, found: RawContents) -> tuple[str, bytes]:
    commit = found.last_commit_sha or await resolve_ref(repo, ref)
    data = base64.b64decode(found.content)
    if len(data) != found.size or is_lfs_pointer(data):
        data = await file_bytes(repo, commit, filepath, found.sha)
    return commit, data


def _as_remote(repo: Repo, path: str, sha: str, data: bytes) -> RemoteFile:
    async def stream() -> AsyncGenerator[bytes, None]:
        yield data

    return RemoteFile(repo.http.instance.url, f"blob {sha} {len(data)}", path.rpartition("/")[2], len(data), stream)


async def _extracted(repo: Repo, file: File, data: bytes, lines: Lines, again: Continuation) -> File:
    whole = await read_whole(repo.call, _as_remote(repo, file.path, file.sha, data))
    if whole.kind == "binary":
        return dataclasses.replace(file, note="Binary. as_base64 gives its bytes.")
    if whole.kind == "image":
        note = whole.note and f"{whole.note} read_repo_document takes page and ocr."
        return dataclasses.replace(file, image=whole.image, note=note)
    if whole.kind == "heic":
        return dataclasses.replace(file, note=whole.note)
    note = "Extracted text: do not write it back."
    if whole.note:
        note += f" {whole.note} read_repo_document takes query, part, page and ocr."
    file = dataclasses.replace(file, extracted_from=whole.kind, note=note)
    return dataclasses.replace(lines.of(file, whole.text, again), no_final_newline=None)
