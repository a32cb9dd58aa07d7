"""A browser's recording of its requests (HAR): a row for each, and their headers and bodies in a part of their own."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from urllib.parse import unquote_plus

from msgspec import Struct, field

from forgehand.core.encoding import decode, is_binary
from forgehand.documents.formats import markdown, text
from forgehand.documents.formats.interface import Incomplete, Sink, Source
from forgehand.documents.formats.structured import json_file, masking

_COLUMNS = ("request", "time", "method", "status", "URL", "type", "bytes", "ms", "failure")
_MOST_URL_CHARS = 200
_MOST_FAILURES_NAMED = 50
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d(?:\.\d{1,3})?)\d*(.*)")
_ESCAPED_LETTERS = re.compile(r"(?<!\\)(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")
_TRAFFIC = re.compile(r'"(?:startedDateTime|headers|cookies)"')


class Pair(Struct):
    name: str = ""
    value: str | int | float | bool = ""


class Body(Struct, rename="camel"):
    mime_type: str = ""
    size: float = -1
    text: str = ""
    encoding: str = ""
    params: list[Pair] = []
    file: str = field(default="", name="_file")  # where Playwright stored it, beside the HAR


class Request(Struct, rename="camel"):
    method: str
    url: str
    headers: list[Pair] = []
    post_data: Body = field(default_factory=Body)


class Response(Struct, rename="camel"):
    status: int = 0
    status_text: str = ""
    headers: list[Pair] = []
    content: Body = field(default_factory=Body)
    body_size: float = -1
    error: str = field(default="", name="_error")  # Chrome's
    failure_text: str = field(default="", name="_failureText")  # Playwright's


class Message(Struct):
    type: str = ""
    data: str = ""


class Entry(Struct, rename="camel"):
    request: Request
    response: Response = field(default_factory=Response)
    started_date_time: str = ""
    time: float = -1
    comment: str = ""
    timings: dict[str, object] = {}
    server: str = field(default="", name="serverIPAddress")
    messages: list[Message] = field(default_factory=list, name="_webSocketMessages")

    @property
    def failure(self) -> str:
        response = self.response
        if error := response.error or response.failure_text:
            return error
        if response.status <= 0:
            return "no response"
        if response.status >= 400:
            return response.status_text or "HTTP error"
        return ""


class Program(Struct):
    name: str = ""
    version: str | float = ""


class Log(Struct):
    entries: list[Entry]
    creator: Program | None = None


class Har(Struct):
    log: Log


def parse(source: Source) -> Log:
    log = json_file.load(source, Har).log
    if not log.entries and not log.creator:
        raise ValueError("it has neither entries nor a creator")
    return log


def write(log: Log, sink: Sink) -> None:
    masker = masking.Masker()
    for entry in log.entries:  # first, so that a secret is known wherever else it appears
        for header in (*entry.request.headers, *entry.response.headers, *entry.request.post_data.params):
            header.value = masker.header(header.name, str(header.value))
    sink.note(masking.NOTE)
    _write_rows(log, masker, sink)
    if log.entries:
        name = sink.aside("details", partial(_write_details, log.entries, masker), searched=True)
        sink.note(f"Headers and bodies are in the part `{name}`. query searches it; `[request 1]` finds that request.")


def write_source(source: Source, sink: Sink) -> None:
    """The file's own text, but for the credentials in it."""
    har, is_whole = json_file.text_of(source)
    if not _TRAFFIC.search(har):
        text.read(source, "text", sink)
        return
    masker = masking.Masker()
    har = masker.source(har)
    if masker.has_masked:
        sink.note(masking.NOTE)
    sink.write(har.replace("\r\n", "\n"))
    if not is_whole:
        raise Incomplete(source.limits.reached("memory_mb"))


def _write_rows(log: Log, masker: masking.Masker, sink: Sink) -> None:
    start = _MOMENT.fullmatch(log.entries[0].started_date_time) if log.entries else None
    sink.write(_summary(log, start) + "\n\n")
    if log.entries:
        sink.write(markdown.table([_COLUMNS]) + "\n")
    for number, entry in enumerate(log.entries, 1):
        response = entry.response
        url = masker.text(entry.request.url)
        if len(url) > _MOST_URL_CHARS:
            url = url[:_MOST_URL_CHARS] + "…"
        cells = [
            str(number),
            _time_of_day(entry.started_date_time, start),
            entry.request.method,
            str(response.status) if response.status > 0 else "",
            url,
            response.content.mime_type.partition(";")[0].removeprefix("x-unknown"),
            _amount(response.content.size) or _amount(response.body_size),
            _amount(entry.time),
            entry.failure,
        ]
        sink.mark(f"request {number}")
        sink.write(markdown.row(cells) + "\n")


def _summary(log: Log, start: re.Match[str] | None) -> str:
    lines = [f"Requests: {len(log.entries)}"]
    if failed := [str(number) for number, entry in enumerate(log.entries, 1) if entry.failure]:
        more = ", …" if len(failed) > _MOST_FAILURES_NAMED else ""
        lines.append(f"Failed: {len(failed)} (request {', '.join(failed[:_MOST_FAILURES_NAMED])}{more})")
    if start:
        lines.append(f"Started: {start[0]}")
    if log.creator:
        lines.append(f"Recorded by: {log.creator.name} {log.creator.version}")
    return "\n".join(lines)


def _time_of_day(moment: str, start: re.Match[str] | None) -> str:
    """Without the day and the zone, if they are those of the start."""
    found = _MOMENT.fullmatch(moment)
    if found and start and found.group(1, 3) == start.group(1, 3):
        return found[2]
    return moment


def _amount(value: object) -> str:
    """-1 stands for unknown."""
    return f"{value:.0f}" if isinstance(value, int | float) and value >= 0 else ""


def _write_details(entries: list[Entry], masker: masking.Masker, sink: Sink) -> None:
    sink.note(masking.NOTE)
    for number, entry in enumerate(entries, 1):
        sink.mark(f"request {number}")
        sink.write(f"[request {number}] " + "\n".join(filter(None, _details(entry, masker))) + "\n\n")


def _details(entry: Entry, masker: masking.Masker) -> Iterator[str]:
    request, response = entry.request, entry.response
    yield f"{request.method} {masker.text(request.url)}"
    yield _headers(request.headers, masker)
    if body := _body(request.post_data, masker):
        yield f"[request body]\n{body}"
    outcome = [str(response.status) if response.status > 0 else "", response.status_text, entry.failure]
    yield "[response] " + " ".join(dict.fromkeys(filter(None, outcome)))
    yield _headers(response.headers, masker)
    if timings := [f"{name} {_amount(ms)}" for name, ms in entry.timings.items() if _amount(ms) not in ("", "0")]:
        yield f"[ms] {', '.join(timings)}"
    if entry.server:
        yield f"[server] {entry.server}"
    if entry.comment:
        yield f"[comment] {masker.text(entry.comment)}"
    if body := _body(response.content, masker):
        yield f"[response body]\n{body}"
    for message in entry.messages:
        yield f"[WebSocket {message.type}] {masker.text(message.data)}"


def _headers(headers: list[Pair], masker: masking.Masker) -> str:
    return masker.text("\n".join(f"{header.name}: {header.value}" for header in headers))


def _body(body: Body, masker: masking.Masker) -> str:
    content = body.text or "&".join(f"{pair.name}={pair.value}" for pair in body.params)
    if not content:
        if body.file:
            return f"[in the file {body.file}]"
        return "[not recorded]" if body.size > 0 else ""
    if body.encoding == "base64":
        with suppress(ValueError):  # some recorders say so of plain text
            data = base64.b64decode("".join(content.split()), validate=True)
            if is_binary(data):
                return f"[{len(data)} bytes that are not text]"
            content = _decoded(data, body.mime_type)
    content = masker.text(content)
    if "x-www-form-urlencoded" in body.mime_type:
        content = masker.text(unquote_plus(content))  # an address in a field has fields of its own
    elif "json" in body.mime_type:
        content = _ESCAPED_LETTERS.sub(lambda found: json.loads(f'"{found[0]}"'), content)
    return content.replace("\r\n", "\n").rstrip()


def _decoded(data: bytes, mime_type: str) -> str:
    declared = mime_type.lower().partition("charset=")[2].strip('"; ')
    for encoding in ("utf-8", declared):
        with suppress(ValueError, LookupError):
            return data.decode(encoding)
    return decode(data)[0]
