"""The logins' tokens in a running process. A renewal that hangs holds up only the calls that need its result."""

import asyncio
import hashlib
import json
import math
import threading
import time
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from forgehand.core.config.credentials import Application
from forgehand.core.config.instances import BACKENDS, FORGEJO, Instance
from forgehand.core.config.private_files import settings_folder, write_whole
from forgehand.core.config.settings import Settings
from forgehand.core.errors import Failure, Unauthenticated, Unavailable
from forgehand.signin.grants import Grant, OAuth
from forgehand.signin.logins import Login, changing, keep, logins, logins_file, stored

PATIENCE_SECONDS = 2  # how long a renewal holds up the calls that can do without it
ONE_GRANT = "A forge keeps one sign-in for each user and application, so using it in a second place ends the first"
_MOST_SECONDS_LEFT = 600  # of a token's life, once its renewal is due
_LEAST_PAUSE_SECONDS = 5
_PAUSE_FACTOR = 6  # times as long as the failed renewal took


def with_logins(settings: Settings) -> Settings:
    """They are the instances if none is configured. Otherwise they only serve those that have no token."""
    if settings.instances and all(instance.token for instance in settings.instances):
        return settings
    known = {login.url: login for login in logins()}
    instances = settings.instances or [Instance(BACKENDS[one.backend], one.name, one.url) for one in known.values()]

    def signed_in(instance: Instance) -> Instance:
        if instance.token or instance.url not in known:
            return instance
        return replace(instance, login=_KeptToken(instance))

    return replace(settings, instances=tuple(map(signed_in, instances)))


@dataclass(frozen=True)
class _Setback:
    """A renewal that failed. It is kept in a file, so that the user's other processes pause too."""

    grant: str  # a digest of the refresh token
    cause: str
    is_refusal: bool
    retry_at: float

    def failure(self, url: str) -> Failure:
        if self.is_refusal:
            return Unauthenticated(self.cause, _log_in(url))
        seconds = max(1, math.ceil(self.retry_at - time.time()))
        return Unavailable(f"The sign-in could not be renewed: {self.cause}", f"Try again in {seconds} s")


class _KeptToken:
    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._grant: Grant | None = None
        self._read_from: tuple[int, ...] | None = None
        self._renewal: Future[Grant | _Setback] | None = None
        self._renewing: Grant | None = None
        self._patient_until = 0.0

    async def token(self, *, is_needed: bool) -> str:
        stamp = _stamp()
        if not self._grant or stamp != self._read_from:
            _, self._grant = await asyncio.to_thread(stored, self._instance.url)
            self._read_from = stamp
        grant = self._grant
        if not grant.is_due:
            return grant.token
        may_be_valid = time.time() < (grant.renew_at or 0) + _MOST_SECONDS_LEFT
        renewal = self._renewal_of(grant)
        if not renewal.done():
            patience: float | None = max(0, self._patient_until - time.monotonic())
            if is_needed and not may_be_valid:
                patience = None
            waiting = asyncio.wrap_future(renewal)
            try:
                await asyncio.wait([waiting], timeout=patience)
            finally:
                waiting.cancel()
        outcome = renewal.result() if renewal.done() else None
        if isinstance(outcome, Grant):
            return outcome.token
        if may_be_valid:
            return grant.token
        raise self.refusal()

    def refusal(self) -> Failure:
        url = self._instance.url
        renewal = self._renewal
        if renewal and self._renewing == self._grant:
            if not renewal.done():
                return Unavailable(f"{url} is slow to renew the sign-in", "Try again in a moment")
            if not renewal.exception():
                outcome = renewal.result()
                if isinstance(outcome, _Setback):
                    return outcome.failure(url)
                return Unavailable(f"The sign-in to {url} was renewed during the call", "Try again")
        return Unauthenticated(f"{url} no longer accepts your login", _log_in(url))

    def _renewal_of(self, grant: Grant) -> Future[Grant | _Setback]:
        if self._renewal and self._renewing == grant and _still_counts(self._renewal):
            return self._renewal
        renewal: Future[Grant | _Setback] = Future()
        renewal.set_running_or_notify_cancel()  # a call that stops waiting cannot cancel it

        def renew() -> None:
            try:
                renewal.set_result(_renewed(self._instance))
            except Exception as error:
                renewal.set_exception(error)

        self._renewal = renewal
        self._renewing = grant
        self._patient_until = time.monotonic() + PATIENCE_SECONDS
        # The process waits for this thread before it ends, so a renewed token is always stored.
        threading.Thread(target=renew, daemon=False).start()
        return renewal


def _still_counts(renewal: Future[Grant | _Setback]) -> bool:
    if not renewal.done():
        return True
    if renewal.exception():
        return False
    outcome = renewal.result()
    return isinstance(outcome, _Setback) and time.time() < outcome.retry_at


def _renewed(instance: Instance) -> Grant | _Setback:
    from forgehand.signin.users import naming_the_address  # on use, since it loads the HTTP client

    name = f"renewal-{_digest(instance.url)}"
    setback_file = settings_folder() / f"{name}.json"
    with changing(name):
        login, grant = stored(instance.url)  # another process may have renewed it meanwhile
        if not grant.is_due:
            return grant
        if setback := _recent_setback(setback_file, grant):
            return setback
        began = time.monotonic()
        try:
            # asyncio.run ends by starting a thread, which a process that is ending may not do.
            with naming_the_address(instance), closing(asyncio.new_event_loop()) as loop:
                new = loop.run_until_complete(OAuth(_as_signed_in(instance, login)).renewed(grant))
        except Failure as failure:
            setback = _setback_from(failure, instance, grant, time.monotonic() - began)
            write_whole(setback_file, json.dumps(asdict(setback)).encode())
            return setback
        with changing():
            login, current = stored(instance.url)
            if current != grant:  # the user has logged in again meanwhile
                return current
            keep(login, new)
        setback_file.unlink(missing_ok=True)
        return new


def _as_signed_in(instance: Instance, login: Login) -> Instance:
    """Only the application that got a token can renew it."""
    configured = instance.application
    if not login.client_id or (configured and configured.client_id == login.client_id):
        return instance
    return replace(instance, application=Application(login.client_id))


def _setback_from(failure: Failure, instance: Instance, grant: Grant, seconds: float) -> _Setback:
    is_refusal = isinstance(failure, Unauthenticated)
    cause = failure.cause
    if is_refusal and instance.backend is FORGEJO:
        cause += f". It was revoked, has expired, or was replaced. {ONE_GRANT}"
    pause = max(_LEAST_PAUSE_SECONDS, _PAUSE_FACTOR * seconds)
    return _Setback(_digest(grant.refresh or ""), cause, is_refusal, time.time() + pause)


def _recent_setback(file: Path, grant: Grant) -> _Setback | None:
    with suppress(OSError, ValueError, TypeError):
        setback = _Setback(**json.loads(file.read_bytes()))
        if setback.grant == _digest(grant.refresh or "") and time.time() < setback.retry_at:
            return setback
    return None


def _stamp() -> tuple[int, ...] | None:
    """Every login and logout replaces the file, even where the token is in the keyring."""
    try:
        facts = logins_file().stat()
    except OSError:
        return None
    return facts.st_ino, facts.st_mtime_ns, facts.st_size


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _log_in(url: str) -> str:
    return f"Run `forgehand login {url}`"
