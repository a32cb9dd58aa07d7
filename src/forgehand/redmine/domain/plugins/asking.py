"""Asks a plugin about an issue. Its answer also shows whether the plugin is installed."""

from dataclasses import dataclass

from forgehand.core.errors import Forbidden, Unsupported
from forgehand.core.http.responses import Response
from forgehand.redmine.client import Redmine

ABSENCE_KEPT_SECONDS = 3600


class NotInstalled(Unsupported):
    @classmethod
    def of(cls, plugin: str) -> "NotInstalled":
        return cls(f"This Redmine does not have the {plugin} plugin", "An administrator can install it")


@dataclass(frozen=True)
class Plugin:
    name: str
    route: str  # below an issue
    permission: str  # to read that route

    def is_known_absent(self, redmine: Redmine) -> bool:
        return self.name in _absent(redmine)

    async def answer(self, redmine: Redmine, issue_id: int) -> Response:
        """May raise `NotInstalled`. Checklists answers even for a hidden issue, so read that too."""
        path = ("issues", issue_id, self.route)
        response = await redmine.unshown.response(*path)
        if response.status == 404:
            if not _is_of_unknown_route(response):  # so the issue may be what is missing
                await redmine.unshown.success("issues", issue_id)
            _absent(redmine).add(self.name)
            raise NotInstalled.of(self.name)
        _absent(redmine).discard(self.name)
        is_refused = response.status == 403 or (response.status == 401 and not redmine.http.token)
        if is_refused and not response.is_page:
            cause = f"It needs the permission {self.permission}, in a project that is open"
            raise Forbidden(cause, "Ask a manager of the project", status=response.status)
        if not response.ok:
            raise await redmine.failure(response, *path)
        return response


def _is_of_unknown_route(response: Response) -> bool:
    """For a missing record, Redmine answers with empty JSON."""
    return bool(response.body.strip()) or "html" in response.headers.get("content-type", "")


def _absent(redmine: Redmine) -> set[str]:
    http = redmine.http
    return http.shared.kept((http.instance, "absent plugins"), ABSENCE_KEPT_SECONDS, set)
