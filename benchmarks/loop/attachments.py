"""A word in 200 attachments, and then another, which must come from the snapshot."""

import re

from benchmarks.contenders import Server, Transcript
from benchmarks.data import Writer
from forgehand.sandbox.gitea import Account
from tests.support.documents import docx_of, pdf_of, xlsx_of
from tests.support.forge import SeededRepo
from tests.support.redmine import Board, RedmineServer

FILES, PER_ISSUE = 200, 4
WORDS = {"Zanzibar": range(3, FILES, 29), "Timbuktu": range(8, FILES, 41)}  # each with the files that hold it


def _file(write: Writer, number: int) -> tuple[str, bytes]:
    """A report of 12 pages, a specification of 150 paragraphs, a table of 1,000 rows or a log of 3,000 lines."""
    kind = ("pdf", "docx", "xlsx", "log")[number % 4]
    lines = [write.title() for _ in range({"pdf": 12 * 40, "docx": 150, "xlsx": 1000, "log": 3000}[kind])]
    for word, holders in WORDS.items():
        if number in holders:
            lines[-7] += f" in {word}"
    if kind == "pdf":
        next_line = ") Tj 0 -16 Td ("
        data = pdf_of(*(next_line.join(lines[start : start + 40]) for start in range(0, len(lines), 40)))
    elif kind == "docx":
        data = docx_of(*(f"{line}. {write.prose(3)}" for line in lines))
    elif kind == "xlsx":
        data = xlsx_of(Orders=[[row, f"A-{row * 7}", line, row * 1.25, "open"] for row, line in enumerate(lines)])
    else:
        data = "".join(
            f"2024-03-01 09:{row // 60:02}:{row % 60:02} WARN {line}\n" for row, line in enumerate(lines)
        ).encode()
    return f"file-{number}.{kind}", data


async def _search_twice(ask: Server, tool: str, place: dict) -> None:
    """The second search gets a transcript of its own."""
    for (word, holders), transcript in zip(WORDS.items(), (ask.transcript, Transcript()), strict=True):
        ask.transcript = transcript
        reply = await ask("call_read_tool", name=tool, arguments=place | {"query": word})
        assert re.search(rf"searched_?[wW]hole: {FILES}\n", reply) and "[truncated" not in reply, reply
        assert sorted(map(int, re.findall(rf"\tfile-(\d+)\..*{word}", reply))) == list(holders), reply


async def word_in_repository(ask: Server, me: Account) -> None:
    write, repo = Writer(7), SeededRepo.create(me)
    for first in range(0, FILES, PER_ISSUE):
        index = repo.api("POST", "/issues", {"title": write.title()})["number"]
        for number in range(first, first + PER_ISSUE):
            repo.api("POST", f"/issues/{index}/assets", files={"attachment": _file(write, number)})
    await _search_twice(ask, "search_attachments", repo.address)


async def word_in_project(ask: Server, redmine: RedmineServer) -> None:
    write, board = Writer(7), Board(redmine, redmine.add_project())
    for first in range(0, FILES, PER_ISSUE):
        uploads = [redmine.admin.upload(*_file(write, number)) for number in range(first, first + PER_ISSUE)]
        board.add(subject=write.title(), uploads=uploads)
    await _search_twice(ask, "searchAttachments", {"projectId": board.id})
