"""A user's token for one instance, and OAuth with that instance."""

import base64
import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

from forgehand.core.config.credentials import Bearer
from forgehand.core.config.instances import FORGEJO, REDMINE, Instance
from forgehand.core.errors import Unauthenticated, Unavailable
from forgehand.signin.users import TOKEN_PATHS

EXCHANGE_SECONDS = 20
_MOST_SECONDS_EARLY = 600  # a call may last that long
_CONSENT_PAGES = {FORGEJO: "/login/oauth/authorize", REDMINE: "/oauth/authorize"}
# A forge cannot change a grant's scopes later, so they do not depend on --access. Nothing here makes an administrator.
SCOPES = {
    FORGEJO: "write:repository write:issue write:organization write:notification write:user read:package",
    REDMINE: """view_project search_project view_members add_project edit_project close_project delete_project
    select_project_publicity select_project_modules manage_members manage_versions add_subprojects view_issues
    add_issues edit_issues edit_own_issues copy_issues manage_issue_relations manage_subtasks set_issues_private
    set_own_issues_private add_issue_notes edit_issue_notes edit_own_issue_notes view_private_notes set_notes_private
    delete_issues view_issue_watchers add_issue_watchers delete_issue_watchers manage_categories view_time_entries
    log_time edit_time_entries edit_own_time_entries log_time_for_other_users view_news manage_news view_documents
    view_files manage_files view_wiki_pages view_wiki_edits edit_wiki_pages rename_wiki_pages delete_wiki_pages
    delete_wiki_pages_attachments protect_wiki_pages view_changesets browse_repository view_messages""",
}


@dataclass(frozen=True)
class Grant:
    """It is stored as JSON with these fields. A pasted token has only the first."""

    access: str = field(repr=False)
    refresh: str | None = field(default=None, repr=False)
    renew_at: float | None = None
    scopes: str | None = None

    @classmethod
    def of(cls, answer: dict[str, Any], scopes: str) -> Self:
        renew_at = None
        if seconds := answer.get("expires_in"):
            renew_at = time.time() + seconds - min(seconds / 2, _MOST_SECONDS_EARLY)
        return cls(answer["access_token"], answer.get("refresh_token"), renew_at, answer.get("scope") or scopes)

    @property
    def token(self) -> str:
        return self.token_of(None)

    def token_of(self, holder: str | None) -> str:
        if self.scopes is None:
            return self.access
        return Bearer(self.access, self.scopes.split(), holder, is_due=self.is_due)

    @property
    def agreement(self) -> int | None:
        """A forge's number for the user's consent. Renewals keep it, and consent after a revocation gets a new one."""
        try:
            claims = json.loads(base64.urlsafe_b64decode(self.access.split(".")[1] + "=="))
            return int(claims["gnt"])
        except (ValueError, LookupError, TypeError):
            return None

    @property
    def is_due(self) -> bool:
        return bool(self.refresh and self.renew_at and self.renew_at <= time.time())


@dataclass(frozen=True)
class OAuth:
    """The code flow with PKCE, as the instance's application."""

    instance: Instance

    async def address(self, redirect_uri: str, state: str, verifier: str) -> str:
        """Where the browser goes."""
        async with self._client(redirect_uri=redirect_uri, scope=self._scopes, code_challenge_method="S256") as client:
            page = self.instance.url + _CONSENT_PAGES[self.instance.backend]
            return str(client.create_authorization_url(page, state=state, code_verifier=verifier)[0])

    async def exchange(self, redirect_uri: str, code: str, verifier: str) -> Grant:
        async with self._client(redirect_uri=redirect_uri) as client:
            answer = await client.fetch_token(self._token_url, code=code, code_verifier=verifier)
        return Grant.of(answer, self._scopes)

    async def renewed(self, grant: Grant) -> Grant:
        """This may end `grant`, so hold a lock, and store the result."""
        async with self._client() as client:
            new = Grant.of(await client.refresh_token(self._token_url, grant.refresh), grant.scopes or "")
        return replace(new, refresh=new.refresh or grant.refresh)

    @property
    def _token_url(self) -> str:
        return self.instance.url + TOKEN_PATHS[self.instance.backend]

    @property
    def _scopes(self) -> str:
        chosen = self.instance.application and self.instance.application.scopes
        return " ".join((chosen or SCOPES[self.instance.backend]).split())

    @asynccontextmanager
    async def _client(self, **options: Any) -> AsyncIterator[Any]:
        import httpx2
        from authlib.integrations.httpx_client import AsyncOAuth2Client, OAuthError

        from forgehand.core.http.network_errors import explained
        from forgehand.core.http.pools import way_to

        instance = self.instance
        application = self.instance.application
        if application is None:
            raise Unauthenticated(f"{instance.table} no longer has a client_id", "Sign in again")
        options |= {"token_endpoint_auth_method": "client_secret_post" if application.client_secret else "none"}
        try:
            async with AsyncOAuth2Client(
                application.client_id,
                application.client_secret,
                timeout=EXCHANGE_SECONDS,
                **way_to(instance),
                **options,
            ) as client:
                yield client
        except OAuthError as error:
            # Only these say that the grant is gone. The second is what a forge answers to a used refresh token.
            kind = Unauthenticated if error.error in ("invalid_grant", "unauthorized_client") else Unavailable
            raise kind(f"{instance.url} refused the sign-in ({str(error.error)[:50]})", "Sign in again") from None
        except httpx2.HTTPError as error:
            raise explained(error, "GET", instance, EXCHANGE_SECONDS) from None
        except (ValueError, KeyError):
            raise Unavailable(f"{instance.url} does not answer as OAuth does", "Check any proxy before it") from None
