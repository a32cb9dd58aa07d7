"""Splits a text into its commits: the mails of `git format-patch`, or one plain diff."""

import email
import email.policy
import email.utils
import re
from dataclasses import dataclass
from email.message import Message

from forgehand.core.errors import InvalidInput
from forgehand.gitstore.objects import Person
from forgehand.gitstore.patches.diffs import FileDiff, diffs_in

MOST_MAILS = 100

_FENCED = re.compile(r"(?ms)^(`{3,}|~{3,})[ \t]*\w*[ \t]*\r?\n(.*)^\1[ \t]*\r?$")
_DIFF_START = re.compile(r"(?m)^(?:diff |--- |From[ :])")
_MAIL_START = re.compile(r"(?m)^From [0-9a-f]{40,64} Mon Sep 17 00:00:00 2001\r?\n")
_BARE_MAIL = re.compile(r"(?:From .*\n)?(?:[\w-]+:.*\n|[ \t].+\n)*?Subject: ")
# What format-patch puts before a subject. Other brackets, such as a ticket's, are the author's.
_TAG = re.compile(r"\[(?:[^\]]*\b(?:PATCH|RFC)(?:v\d+)?\b[^\]-]*|[^\]]*?\b\d+/\d+)\] *")
_COVER_LETTER = re.compile(r"\[[^\]]*\b0+/\d+\]")
_FILE_COUNT = re.compile(rb"(?m)^ (\d+) files? changed\b.*\n(?: .*\n)*\r?\n(?=diff --git |Binary files )")
_SEPARATOR = re.compile(rb"(?m)^---\r?$")
_FIRST_FILE = re.compile(rb"(?m)^(?:diff -|Index: |--- \S.*\n\+\+\+ )")


@dataclass(frozen=True)
class Patch:
    files: list[FileDiff]
    author: Person | None = None
    message: str | None = None
    is_from_git: bool = False  # if so, its hashes are real; models invent them


def patches_in(typed: str) -> list[Patch]:
    text = _unfenced(typed.removeprefix("\ufeff")).lstrip("\r\n")
    text = _with_unix_line_ends(text)
    before, *mails = _MAIL_START.split(text)
    if not mails:
        if _BARE_MAIL.match(text):
            return [_from_mail(text, is_from_git=False)]
        return [Patch(diffs_in(_encoded(text)))]
    if _FIRST_FILE.search(_encoded(before)):
        raise InvalidInput("patch has a plain diff before its mails", "Apply them in separate calls")
    if len(mails) > MOST_MAILS:
        raise InvalidInput(f"patch holds over {MOST_MAILS} commits", "Apply them in several calls")
    commits = [mail for mail in mails if not _COVER_LETTER.match(_header(_parsed(mail), "Subject"))]
    if not commits:
        raise InvalidInput("patch holds only a cover letter", "Add the mails that follow it")
    return [_from_mail(mail, is_from_git=True) for mail in commits]


def _with_unix_line_ends(text: str) -> str:
    """Ends the last line, and converts a patch that was saved on Windows: git's own lines never end in CRLF."""
    if not text.endswith("\n"):
        if _is_all_crlf(text) and not text.endswith("\r"):
            text += "\r"
        text += "\n"
    if _is_all_crlf(text):
        return text.replace("\r\n", "\n")
    return text


def _is_all_crlf(text: str) -> bool:
    return text.count("\r\n") == text.count("\n")


def _unfenced(text: str) -> str:
    """The inside of a Markdown code block, unless the diff starts before it or continues after it."""
    opening = re.search(r"(?m)^(?:```|~~~)", text)
    if not opening:
        return text
    fenced = _FENCED.match(text, opening.start())
    if not fenced or _DIFF_START.search(text[: fenced.start()] + "\n" + text[fenced.end() :]):
        return text
    return fenced[2]


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _parsed(mail: str) -> Message:
    return email.message_from_string(mail)


def _header(mail: Message, name: str) -> str:
    """Decoded as plain text. The library's parser of addresses drops parts of names that git allows."""
    unfolded = re.sub(r"\r?\n", "", str(mail.get(name, "")))
    return str(email.policy.default.header_factory("Subject", unfolded)).strip()


def _from_mail(text: str, *, is_from_git: bool) -> Patch:
    mail = _parsed(text)
    subject = _header(mail, "Subject")
    if tag := _TAG.match(subject):
        subject = subject[tag.end() :]
    content = b"".join(_content(part) for part in mail.walk() if not part.is_multipart())
    body, files = _split_body(content, subject)
    body = body.lstrip("\r\n")
    sender = _header(mail, "From")
    if named := re.match(r"From: (.*<.*>)\r?\n(?:\r?\n|\Z)", body):  # sent by someone other than the author
        sender = named[1]
        body = body[named.end() :]
    author = _author(sender, _header(mail, "Date"))
    message = f"{subject}\n\n{body}".strip()
    return Patch(files, author, message or None, is_from_git)


def _content(part: Message) -> bytes:
    if str(part.get("Content-Transfer-Encoding", "")).strip().lower() not in ("base64", "quoted-printable"):
        return _encoded(str(part.get_payload()))
    decoded = part.get_payload(decode=True)
    assert isinstance(decoded, bytes)
    if re.search(rb"(?m)^@@ .*\r$", decoded):  # a mail's line ends were converted in transit
        return decoded.replace(b"\r\n", b"\n")
    return decoded


def _split_body(body: bytes, subject: str) -> tuple[str, list[FileDiff]]:
    """The message and the diffs. A message may itself hold `---` or a diff, so the last diffstat marks its end."""
    counts = list(_FILE_COUNT.finditer(body))
    separators = []
    if counts:
        separators = list(_SEPARATOR.finditer(body, 0, counts[-1].start()))
    if separators:
        end = separators[-1].start()
        start = counts[-1].end()
    elif first_file := _FIRST_FILE.search(body):
        end = start = first_file.start()
        # Without a diffstat, git writes the separator only before notes. A person may write it alone.
        if notes := re.search(rb"(?m)^---\r?\n(?:\s*Notes\b.*:\r?\n(?:(?:    .*)?\r?\n)*)*+\s*\Z", body[:start]):
            end = notes.start()
    else:
        raise InvalidInput(f"The mail {subject[:80]!r} holds no diff", "Leave it out, or give it whole")
    files = diffs_in(body[start:], is_unbroken=True)
    if separators:
        _check_file_count(files, int(counts[-1][1]), subject)
    try:
        return body[:end].decode(), files
    except UnicodeDecodeError:
        raise InvalidInput(f"The message of the mail {subject[:80]!r} is not UTF-8", "Make it anew as UTF-8") from None


def _check_file_count(files: list[FileDiff], announced: int, subject: str) -> None:
    # A file that becomes a link, or the reverse, has two diffs and counts once.
    paths = set()
    for file in files:
        name = file.new_name or file.old_name or ""
        without_prefix = name.partition("/")[2]
        paths.add(without_prefix or file.new_name)
    if not len(paths) <= announced <= len(files):
        cause = f"The mail {subject[:80]!r} announces {announced} files, but holds {len(files)}"
        raise InvalidInput(cause, "Give it whole. If you changed it on purpose, remove its diffstat")


def _author(sender: str, date: str) -> Person | None:
    if not sender:
        return None
    name, _, address = sender.rpartition("<")
    name = email.utils.unquote(name.strip())
    if not date:
        return Person(name, address.removesuffix(">"))
    try:
        moment = email.utils.parsedate_to_datetime(date)
    except ValueError:
        raise InvalidInput(f"A mail's date {date[:80]!r} cannot be read", "Write it as format-patch does") from None
    zone = moment.strftime("%z") or "+0000"
    return Person(name, address.removesuffix(">"), f"{moment:%Y-%m-%dT%H:%M:%S}{zone}")
