"""Records what a real server answered during one test, and plays it back where that server is not at hand.

A recording has a line of JSON for each exchange. In playback each write must be the very next one that was recorded,
and a read gets what the server said to it between the same two writes. So a test passes only if forgehand still
sends what was seen to work.
"""

import base64
import hashlib
import json
import re
import threading
from collections import defaultdict

import pytest

from tests.support.proxy import Answer, Request

ORIGIN = "http://recorded.test"
KEPT_HEADERS = ("content-type", "content-disposition", "location", "x-total-count", "x-perpage")
CALLER_HEADERS = ("authorization", "x-redmine-api-key")
SECRET_FIELDS = re.compile(r"sha1|api_key|(.+_)?token(_last_eight)?", re.IGNORECASE)
REMEMBERED = re.compile(
    r"/api/v1/(version|settings/api|user)|/(issue_statuses|trackers|enumerations/\w+|roles/\d+)\.json"
)  # when these are asked again is up to a clock
SHORTEST_SHARED = 200  # an object of this size is written once, and then referred to by its number


def sources(folder, marker):
    """The parameters of a fixture that runs a test on the live server, and then on each recording."""
    return [pytest.param("live", marks=marker), *sorted(version.name for version in folder.glob("*"))]


def name_suffix(test):
    """Keeps one test's names apart from the others' on a shared server, and is the same in every run."""
    return hashlib.sha256(test.encode()).hexdigest()[:6]


def _asked(request, hide=str):
    """What identifies a request, without what is random in it."""
    body = re.sub(r"--[0-9a-f]{32}", "--", request.body.decode("latin-1"))
    body = re.sub(r'"password": ?"[^"]*"', '"password":""', body)
    if request.path.endswith("/tokens"):
        body = re.sub(r'"name": ?"[0-9a-f]{16}"', '"name":""', body)
    caller = next((request.headers[name] for name in CALLER_HEADERS if name in request.headers), "")
    caller = "password" if caller.startswith("Basic") else caller
    return hide(" ".join(filter(None, [request.method, request.target, f"as {caller or 'nobody'}", body])))


def _slim(page):
    """A web page without its secrets, and without the parts that are large and never read."""
    page = re.sub(r'(key=|name="csrf-token" content="|name="authenticity_token" value=")[\w+/=-]{20,}', r"\1x", page)
    page = re.sub(r"<script\b(?:(?!availableFilters).)*?</script>|<svg\b.*?</svg>|<link [^>]*>", "", page, flags=re.S)
    return re.sub(r"\s*\n\s*", "\n", page)


class Recorder:
    """A proxy's rule that passes requests on. `local` maps what belongs to this machine to its stand-in."""

    def __init__(self, local, send=Request.forward):
        self._hidden, self._send, self._exchanges = dict(local), send, []

    def __call__(self, request):
        answer = self._send(request)
        self._exchanges.append((request, answer))
        return answer

    def save(self, path):
        shared, lines = {}, []
        for request, answer in self._exchanges:
            line = {"asked": _asked(request, self._hide), "status": answer.status}
            line["headers"] = {n: self._hide(v) for n, v in answer.headers.items() if n in KEPT_HEADERS}
            if "json" in answer.headers.get("content-type", "") and answer.body.strip():
                line["json"] = self._packed(answer.json(), shared)
            elif "html" in answer.headers.get("content-type", ""):
                line["text"] = self._hide(_slim(answer.body.decode()))
            elif answer.body.isascii():
                line["text"] = self._hide(answer.body.decode())
            else:
                line["base64"] = base64.b64encode(answer.body).decode()
            lines.append(json.dumps(line, ensure_ascii=False, separators=(",", ":")) + "\n")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(lines), encoding="utf-8")

    def _hide(self, text):
        for real, stand_in in self._hidden.items():
            text = text.replace(real, stand_in)
        return text

    def _packed(self, value, shared):
        if isinstance(value, list):
            return [self._packed(member, shared) for member in value]
        if not isinstance(value, dict):
            return self._hide(value) if isinstance(value, str) else value
        for name, member in value.items():
            if SECRET_FIELDS.fullmatch(name) and isinstance(member, str) and member:
                self._hidden.setdefault(member, f"secret-{len(self._hidden)}")
        whole = json.dumps(value)
        if whole in shared:
            return {"$same": shared[whole]}
        packed = {name: self._packed(member, shared) for name, member in value.items()}
        if len(whole) >= SHORTEST_SHARED:
            packed["$number"] = shared[whole] = len(shared)
        return packed


class Player:
    """A stub's rule that answers from a recording. `unknown` gathers the requests that it does not hold."""

    def __init__(self, path):
        self.unknown, self._lock, self._written = [], threading.Lock(), 0
        self._writes, self._reads, shared = [], defaultdict(list), {}

        def unpack(members):
            if "$number" in members:
                shared[members.pop("$number")] = members
            return shared[members["$same"]] if "$same" in members else members

        for text in path.read_text(encoding="utf-8").split("\n")[:-1]:
            line = json.loads(text, object_hook=unpack)
            if line["asked"].startswith("GET "):
                self._reads[self._key(line["asked"], len(self._writes))].append(line)
            else:
                self._writes.append(line)

    def __call__(self, request):
        asked = _asked(request)
        with self._lock:
            if request.method == "GET":
                lines = self._reads[self._key(asked, self._written)]
                line = lines.pop(0) if len(lines) > 1 else next(iter(lines), None)
            else:
                line = next((one for one in self._writes[self._written :][:1] if one["asked"] == asked), None)
                self._written += line is not None
        if line is None:
            self.unknown.append(asked)
            return Answer(501, {"message": "not recorded"})
        body = json.dumps(line["json"]).encode() if "json" in line else line.get("text", "").encode()
        return Answer(line["status"], body or base64.b64decode(line.get("base64", "")), line["headers"])

    def check(self):
        unsent = [line["asked"] for line in self._writes[self._written :]]
        assert not self.unknown + unsent, f"The requests have changed, so run `make record`: {self.unknown + unsent}"

    @staticmethod
    def _key(asked, writes_before):
        return asked, None if REMEMBERED.fullmatch(asked.split()[1]) else writes_before
