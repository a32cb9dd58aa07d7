"""The kinds of failure. Each error states its cause and the next step."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from forgehand.core.invisible import marked


class Failure(Exception):
    """An expected failure, worded for the caller. Raise one of the kinds below."""

    kind: ClassVar[str]

    def __init__(self, cause: str, next_step: str = "", *, status: int | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.next_step = next_step
        self.status = status  # the HTTP status, where the instance answered

    def __str__(self) -> str:
        sentences = [_sentence(part) for part in (self.cause, self.next_step) if part]
        return f"{self.kind}: " + marked(" ".join(sentences))


def as_sentence(text: str) -> str:
    """With a capital first letter. Unlike `capitalize`, it leaves the others, which may be a URL's."""
    return text[:1].upper() + text[1:]


def _sentence(text: str) -> str:
    text = text.rstrip(". ")
    if text.endswith("?"):
        return text
    return f"{text}."


class InvalidInput(Failure):
    kind = "invalid input"


class NotFound(Failure):
    kind = "not found"


class Unauthenticated(Failure):
    kind = "unauthenticated"


class Forbidden(Failure):
    kind = "forbidden"


class Denied(Forbidden):
    """Refused by --deny or --branches."""


class Held(Forbidden):
    """A write that only a person can release."""

    kind = "held"
    hold_id: str | None = None  # if a person can release it, and the call can then run again


class Conflict(Failure):
    kind = "conflict"


class RateLimited(Failure):
    kind = "rate limited"


class Unsupported(Failure):
    kind = "unsupported"


class Unavailable(Failure):
    kind = "unavailable"


class Interrupted(Unavailable):
    """A read whose connection broke, and which may succeed if retried."""


class OutcomeUnknown(Failure):
    """A write was sent, and nothing shows whether it was stored."""

    kind = "outcome unknown"


class UnreadableAnswer(OutcomeUnknown):
    """The response to a write arrived, but cannot be decoded. It is treated as a lost response."""


OUTAGES = (Unavailable, RateLimited, Unauthenticated)  # which would fail any other request too


@contextmanager
def looking_up(field: str) -> Iterator[None]:
    """Makes a failed request's error name the argument that was being looked up."""
    try:
        yield
    except (Forbidden, NotFound, RateLimited, Unavailable) as failure:
        failure.cause = f"Could not look up {field}: {failure.cause}"
        raise
