"""ZIP archives."""

import mmap
import stat
import zipfile
from contextlib import ExitStack, closing
from functools import partial
from typing import IO

from forgehand.core.encoding import decode, is_utf8
from forgehand.documents.formats.archives import zip_salvage
from forgehand.documents.formats.archives.entries import NO_FILES, PASSWORD, UNSUPPORTED, link_note, stream_of
from forgehand.documents.formats.archives.zip_locked import LockedZip
from forgehand.documents.formats.interface import Incomplete, Sink, Source, damaged

_ENCRYPTED = 0x1
_NAME_IS_UTF8 = 0x800
# The code pages that Windows uses for entry names.
_CODE_PAGES = ("cp437", "cp850", "cp852", "cp866", "cp932", "cp949", "gb18030", "big5")
_FOLDER_ENDINGS = ("/", "\\")


def kind_of(source: Source) -> str | None:
    return "zip" if source.head.startswith((zip_salvage.SIGNATURE, b"PK\x05\x06")) else None


def read(source: Source, kind: str, sink: Sink) -> None:
    try:
        archive = zipfile.ZipFile(source.path)
    except (zipfile.BadZipFile, UnicodeDecodeError):
        raise _salvage(source, sink) from None
    with archive, ExitStack() as stack:
        # In an archive that was cut short, the library may find the directory of a ZIP stored inside it.
        if min((entry.header_offset for entry in archive.infolist()), default=0):
            raise _salvage(source, sink)
        named = _named(archive.infolist(), sink)
        files = [(name, entry) for name, entry in named if not name.endswith(_FOLDER_ENDINGS)]
        if not files:
            sink.note(NO_FILES)
        locked = None
        if source.password and any(entry.flag_bits & _ENCRYPTED for _, entry in files):
            locked = stack.enter_context(closing(LockedZip(source, _CODE_PAGES)))
        for name, entry in files:
            if stat.S_ISLNK(entry.external_attr >> 16):
                sink.skip(name, link_note("another file"))
            elif locked and entry.flag_bits & _ENCRYPTED:
                sink.child(name, entry.file_size, partial(locked.open, entry))
            else:
                sink.child(name, entry.file_size, partial(_open, archive, entry, source))


def _named(entries: list[zipfile.ZipInfo], sink: Sink) -> list[tuple[str, zipfile.ZipInfo]]:
    """An old ZIP does not say how its names are encoded. Guessing from all of them is better than from each alone."""
    unmarked = (entry for entry in entries if not entry.flag_bits & _NAME_IS_UTF8)
    legacy = {entry: entry.orig_filename.encode("cp437") for entry in unmarked if not entry.orig_filename.isascii()}
    encoding = "utf-8"
    names = b"\n".join(legacy.values())
    if not is_utf8(names):
        import chardet

        encoding = chardet.detect(names, include_encodings=_CODE_PAGES)["encoding"] or "cp437"
        sink.note(f"The archive does not say how its names are encoded. {encoding} is a guess.")
    named = []
    for entry in entries:
        name = entry.filename
        if entry in legacy:
            name = legacy[entry].decode(encoding, "replace")
        named.append((name, entry))
    return named


def _open(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, source: Source) -> IO[bytes]:
    if entry.flag_bits & _ENCRYPTED:
        raise source.locked("the entry")
    try:
        return archive.open(entry)
    except NotImplementedError:
        raise Incomplete(UNSUPPORTED) from None


def _salvage(source: Source, sink: Sink) -> Incomplete:
    """Reads the entries that can be found without the directory, and returns the error to raise."""
    with source.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        cause = damaged("its list of entries is lost")
        sink.note(cause, gap=True)  # noted now, since a limit may end the search
        for found in zip_salvage.entries_in(data):
            name = decode(found.name)[0]
            if found.flags & _ENCRYPTED:
                sink.skip(name, PASSWORD)
            elif not name.endswith(_FOLDER_ENDINGS):
                sink.child(name, 0, partial(stream_of, found.blocks()))
    return Incomplete(cause)
