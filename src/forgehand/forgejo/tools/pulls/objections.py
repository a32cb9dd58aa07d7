"""Failed checks and requested changes. The forge merges despite them unless a branch rule forbids it."""

from collections.abc import Sequence

from forgehand.core.errors import Conflict
from forgehand.core.parallel import both
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.checks import Check, checks_on
from forgehand.forgejo.records import RawPull
from forgehand.forgejo.tools.pulls.mergeability import MergeRules
from forgehand.forgejo.tools.pulls.reviews.reading import Review, review_entries, verdicts

MOST_NAMED = 10


def objections(entries: Sequence[Review], checks: Sequence[Check]) -> list[str]:
    found = [f"{review.author} requested changes" for review in verdicts(entries) if review.state == "REQUEST_CHANGES"]
    failed = [check for check in checks if check.outcome == "failure"]
    if failed:
        found.append(f"{_named(failed)} failed")
    return found


def objections_note(entries: Sequence[Review], checks: Sequence[Check]) -> str | None:
    """A warning for a pull request that the branch's rules allow to merge despite objections."""
    found = objections(entries, checks)
    if not found:
        return None
    return f"No rule stops the merge, but {' and '.join(found)}, so merge_pull_request needs ignore_checks"


async def require_consent(repo: Repo, pull: RawPull, waiting: MergeRules | None, *, ignore_checks: bool) -> None:
    """`waiting` is given for a merge that may be scheduled. What those rules wait for is left to the forge."""
    if ignore_checks and (not waiting or waiting.requires_checks):
        return
    entries, checks = await both(review_entries(repo, pull.number), checks_on(repo, pull.head.sha))
    if waiting:
        entries = [review for review in verdicts(entries) if not waiting.waits_for_reviewer(review)]
        checks = [check for check in checks if not waiting.waits_for_check(check)]
    found = objections(entries, checks)
    if found and not ignore_checks:
        cause = f"Pull request #{pull.number} was not merged: {'; '.join(found)}"
        raise Conflict(cause, "Settle that, or pass ignore_checks to merge anyway. The branch's rules still apply")

    pending = [check for check in checks if check.outcome == "pending"]
    if waiting and pending:
        base = pull.base.ref
        if waiting.requires_checks:
            cause = f"{base} does not require {_named(pending)}, so the forge would not wait for that"
            raise Conflict(cause, "Nothing was changed. Call again later, or pass ignore_checks")
        cause = f"{base} requires no checks, so the forge would not wait for {_named(pending)}"
        raise Conflict(cause, "Nothing was changed. Call again once they pass, or merge without when_checks_pass")


def _named(checks: Sequence[Check]) -> str:
    names = ", ".join(check.context for check in checks[:MOST_NAMED])
    if len(checks) > MOST_NAMED:
        names += f" and {len(checks) - MOST_NAMED} more"
    return f"the check {names}" if len(checks) == 1 else f"the checks {names}"
