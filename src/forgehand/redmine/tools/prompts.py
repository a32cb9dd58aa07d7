"""Prompts. They hold instructions alone: people's text reaches the model through tools, as data."""

from forgehand.core.operations import Effect, Id, operation
from forgehand.core.replies import ToolCall


@operation(Effect.READ, prompt=True, includes=("getIssue",))
async def incident_brief(issue_id: Id, instance: str | None = None) -> str:
    """Brief someone who joins an incident now."""
    return f"""{_reading(issue_id, instance)} In logs, look for errors with getAttachment's query.

Write a brief of at most 200 words for someone who joins now: what is broken and for whom, since when, the present \
state and who is on it, what was tried, the likely cause, and the next step. Keep what is known apart from what is \
guessed, and name the note or file behind each fact. Change nothing."""


@operation(Effect.READ, prompt=True, includes=("getIssue",))
async def implementation_context(issue_id: Id, instance: str | None = None) -> str:
    """Gather what a developer needs to start on an issue."""
    return f"""{_reading(issue_id, instance)} Read its parent and the wiki pages that it names. If something blocks \
it, follow that with getBlockerChain.

Then set out: the goal; the requirements as they stand after the latest notes; how to tell that it is done; decisions \
already taken; related commits; and the open questions, with who could answer each. Say where sources disagree. Change \
nothing."""


@operation(Effect.READ, prompt=True, includes=("getIssue",))
async def issue_timeline(issue_id: Id, instance: str | None = None) -> str:
    """Tell an issue's history in order."""
    return f"""{_reading(issue_id, instance)} getIssueStatusHistory gives the time in each status.

Make a table of what happened, oldest first: time (UTC), who, and what, in one line each. Leave out clerical changes. \
Below it, name the longest waits and what the issue was waiting for, where the notes say so. Change nothing."""


def _reading(issue_id: int, instance: str | None) -> str:
    call = ToolCall("getIssue", {"issueId": issue_id, "instance": instance})
    return f"Call {call}, follow any truncation marker, and read the attachments that matter with getAttachment."
