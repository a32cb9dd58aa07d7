"""Archives through the real worker: whole, nested, cut short and built to do harm."""

import bz2
import gzip
import io
import lzma
import random
import tarfile
import zipfile

import pytest

from tests.support.documents import pdf_of, zip_of

PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}
LONG = "".join(random.Random(1).choices("абвгдежзикл\n", k=300_000))


def tar_of(entries, form=tarfile.GNU_FORMAT):
    """An entry is its bytes, or the type and target of a special file."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=form) as archive:
        for name, content in entries.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                member.type, member.linkname = content
                content = b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


class Pipe(io.BytesIO):
    """A ZIP that is written where it cannot seek has each entry's size after the entry."""

    def seek(self, *_):
        raise OSError


def zip_by(method, entries, target=io.BytesIO):
    packed = target()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return packed.getvalue()


@pytest.fixture
def seven_zip_of(tmp_path):
    try:
        import libarchive
    except (OSError, AttributeError, TypeError):
        pytest.skip("needs libarchive")

    def build(entries):
        with libarchive.file_writer(str(tmp_path / "built"), "7zip") as archive:
            for name, content in entries.items():
                archive.add_file_from_memory(name, len(content), content)
        return (tmp_path / "built").read_bytes()

    return build


def texts(parts):
    return {name: part.text for name, part in parts.items() if part.text}


async def test_every_packing_is_read_and_they_nest(extract):
    tar = tar_of({"./spec": pdf_of("Alpha"), "logs": (tarfile.DIRTYPE, ""), "logs/é.zip": zip_of({"a": "deep"})})
    files = {"tar": tar, "pax": tar_of({"é": b"new"}, tarfile.PAX_FORMAT)}
    for kind, pack in PACKERS.items():
        files |= {f"tar.{kind}": pack(tar), f"app.log.{kind}": pack(b"one\r\n") + pack(b"two")}
    parts = await extract(zip_of(files))
    assert not any(part.notes for part in parts.values())
    assert parts["pax/é"].text == "new"
    for kind in ("tar", "tar.gz", "tar.bz2", "tar.xz"):
        assert (parts[kind].kind, parts[f"{kind}/logs/é.zip/a"].text) == (kind, "deep")
        assert "Alpha" in parts[f"{kind}/spec"].text
    for kind in PACKERS:
        log = parts[f"app.log.{kind}/app.log"]
        assert (log.text, log.size) == ("one\ntwo", 8)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("utf-8", ["Größe.txt"]),
        ("cp437", ["Größe.txt"]),
        ("cp866", ["Отчет.txt"]),
        ("cp932", ["報告書の予定表.txt", "ソフトの説明.txt"]),
        ("cp866", ["Договор поставки.txt", "Письмо клиенту.txt"]),
    ],
)
async def test_zip_names_that_do_not_say_their_encoding(extract, encoding, names):
    stand_ins = {str(number) * len(name.encode(encoding)): name for number, name in enumerate(names)}
    data = zip_of(dict.fromkeys(stand_ins, "x"))
    for stand_in, name in stand_ins.items():
        data = data.replace(stand_in.encode(), name.encode(encoding))
    parts = await extract(data)
    assert list(texts(parts)) == names and ("is a guess" in str(parts["file"].notes)) == (encoding != "utf-8")


async def test_links_and_devices_are_listed_but_never_followed_or_made(extract, tmp_path, folder):
    secret = tmp_path / "secret"
    secret.write_text("private")
    special = {
        "soft": (tarfile.SYMTYPE, str(secret)),
        "hard": (tarfile.LNKTYPE, str(secret)),
        "device": (tarfile.CHRTYPE, ""),
        "pipe": (tarfile.FIFOTYPE, ""),
    }
    parts = await extract(tar_of({**special, "up": (tarfile.SYMTYPE, ".."), "up/secret": b"a", "../secret": b"b"}))
    assert texts(parts) == {"up/secret": "a", "../secret": "b"}
    assert all(parts[name].notes and not parts[name].file for name in special)
    assert parts["soft"].notes == [f"A link to {secret}, which is not followed."]
    assert all(path.is_file() and not path.is_symlink() for path in folder.iterdir())
    assert secret.read_text() == "private"


async def test_an_archive_cut_short_keeps_what_came_before_and_says_so(extract):
    entries = {"first": b"kept", "long": LONG.encode()}
    whole = {
        "tar": tar_of(entries),
        "tar.gz": gzip.compress(tar_of(entries)),
        "tar.xz": lzma.compress(tar_of(entries)),
        "deflated": zip_of(entries),
        "stored": zip_by(zipfile.ZIP_STORED, entries),
        "piped": zip_by(zipfile.ZIP_DEFLATED, entries, Pipe),
        "piped and stored": zip_by(zipfile.ZIP_STORED, entries, Pipe),
        "long.gz": gzip.compress(LONG.encode()),
    }
    parts = await extract(zip_of({name: data[: len(data) // 2 + 1] for name, data in whole.items()}))
    for name in whole:
        cut = parts[f"{name}/long"]
        assert LONG.startswith(cut.text) and cut.chars > len(LONG) * 0.4, name
        assert cut.incomplete and "cut short" in cut.notes[0] and not cut.file, name
        assert name == "long.gz" or (parts[f"{name}/first"].text == "kept" and parts[name].incomplete), name


async def test_damage_that_the_libraries_pass_over_is_reported(extract):
    tar = tar_of({"a": b"one", "b": b"two", "c": b"three"})
    packed = gzip.compress(tar)
    files = {
        "between entries": tar[:1024],
        "bad header": tar[:1024] + b"?" + tar[1025:],
        "bad checksum": packed[:-8] + bytes(4) + packed[-4:],
        "outer": zip_by(zipfile.ZIP_STORED, {"a": "one", "in": zip_of({"b": "two"}), "c": "x" * 999})[:-500],
    }
    parts = await extract(zip_of(files))
    assert all(parts[f"{name}/a"].text == "one" and "damaged" in parts[name].notes[0] for name in files)
    assert (parts["bad header/c"].text, parts["outer/in/b"].text) == ("three", "two")


async def test_a_corrupt_zip_entry_spoils_no_other(extract):
    data = zip_by(zipfile.ZIP_STORED, {"bad": "original", "good": "fine"}).replace(b"original", b"tampered")
    parts = await extract(data)
    assert texts(parts) == {"good": "fine"} and "damaged" in parts["bad"].notes[0]


@pytest.mark.parametrize("kind", PACKERS)
async def test_a_stream_is_stopped_by_the_bytes_that_it_really_gives(extract, folder, kind):
    parts = await extract(PACKERS[kind](b"line\n" * 100_000) * 10, unpacked_mb=1)
    _, entry = parts.values()
    assert entry.text == "line\n" * 200_000
    assert entry.notes == ["Reading stopped at the limit of 1 MB unpacked. --extract-unpacked-mb raises it."]
    assert sum(path.stat().st_size for path in folder.iterdir()) < 1_010_000


@pytest.mark.parametrize(("pack", "kept"), [(bytes, ["first", "last"]), (gzip.compress, ["first"])])
async def test_an_entry_over_the_limit_is_not_unpacked_even_to_get_past_it(extract, pack, kept):
    parts = await extract(pack(tar_of({"first": b"a", "large": bytes(2_000_000), "last": b"b"})), unpacked_mb=1)
    assert list(texts(parts)) == kept and "--extract-unpacked-mb" in parts["large"].notes[0]
    assert parts["file"].incomplete == ("last" not in kept)


async def test_endless_folders_meet_the_limit_on_entries(extract):
    parts = await extract(tar_of({str(number): (tarfile.DIRTYPE, "") for number in range(9)}), entries=5)
    assert "--extract-entries" in parts["file"].notes[0]


async def test_7z(extract, seven_zip_of):
    data = seven_zip_of({"Größe.txt": b"one", "inner": zip_of({"a": "two"})})
    parts = await extract(zip_of({"whole": data, "cut": data[:-20]}))
    assert texts(parts) == {"whole/Größe.txt": "one", "whole/inner/a": "two"}
    assert "cut short" in parts["cut"].notes[0]


async def test_7z_without_libarchive_says_what_to_install(extract, tmp_path, monkeypatch):
    (tmp_path / "libarchive.py").write_text("import ctypes; ctypes.CDLL('no such library')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr("sys.platform", "darwin")  # where each worker starts afresh, and so sees the variable
    parts = await extract(zip_of({"packed": b"7z\xbc\xaf\x27\x1c" + bytes(40), "other": "fine"}))
    assert "libarchive" in parts["packed"].notes[0] and parts["other"].text == "fine"
