"""The reply to a search of many files. It is cut between files, so that the next call goes on with the next one."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from forgehand.core.operations import Call
from forgehand.core.replies import Marker, marker
from forgehand.documents.many.outcomes import Hit, Missed, Outcome


@dataclass(frozen=True)
class Skipped:
    cause: str
    files: list[Missed]


@dataclass(frozen=True)
class Findings:
    files: int  # that this reply covers
    searched_whole: int
    matching: int
    note: str | None
    not_listed: str | None
    hits: list[Hit]
    skipped: list[Skipped]
    truncated: Marker | None


def findings_of(call: Call, outcomes: Sequence[Outcome], total: int, not_listed: Sequence[str]) -> Findings:
    """`outcomes` are those of the first of `total` files."""

    def covering(count: int) -> Findings:
        return _findings(call, outcomes[:count], total, not_listed)

    bound = call.settings.max_reply_bytes
    whole = covering(len(outcomes))
    if call.size_of(whole) <= bound:
        return whole
    fitting = bisect_right(range(1, len(outcomes)), bound, key=lambda count: call.size_of(covering(count)))
    return covering(max(fitting, 1))


def _findings(call: Call, outcomes: Sequence[Outcome], total: int, not_listed: Sequence[str]) -> Findings:
    by_cause: dict[str, list[Missed]] = {}
    for outcome in outcomes:
        for cause, missed in outcome.missed.items():
            by_cause.setdefault(cause, []).append(missed)
    hits = [hit for outcome in outcomes for hit in outcome.hits]
    truncated = None
    if len(outcomes) < total:
        shown = f"the newest {len(outcomes)} of {total} files"
        truncated = marker(shown, call.again(before_id=outcomes[-1].file.id))
    notes = []
    if outcomes and not hits:
        notes.append("No match in the text that was searched. The query is a phrase, in any letter case.")
    if any("`" in cause for cause in by_cause):
        notes.append("An option that a cause names is the reading tool's.")
    return Findings(
        files=len(outcomes),
        searched_whole=sum(not outcome.missed for outcome in outcomes),
        matching=sum(bool(outcome.hits) for outcome in outcomes),
        note=" ".join(notes) or None,
        not_listed="; ".join(sorted(not_listed)) or None,
        hits=hits,
        skipped=[Skipped(cause, files) for cause, files in by_cause.items()],
        truncated=truncated,
    )
