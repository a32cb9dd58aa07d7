"""What `forgehand doctor` asks a forge. Each check returns what it found, or raises."""

import asyncio

from forgehand.core.errors import Forbidden, NotFound, Unavailable, Unsupported
from forgehand.core.http.connection import Segment
from forgehand.core.writes.gate import probe
from forgehand.forgejo.client import Forge
from forgehand.forgejo.records import RawUser
from forgehand.gitstore.program import find_git

# No API tells a token its scopes, but the forge checks them before it looks for what a path names.
# Nothing can be named "-", so these requests find nothing and change nothing.
_PROBES: dict[str, tuple[tuple[Segment, ...], str]] = {
    "repository": (("repos", "-", "-"), "PATCH"),
    "issue": (("repos", "-", "-", "issues", 0), "PATCH"),
    "user": (("user", "starred", "-", "-"), "PUT"),
    "organization": (("orgs", "-"), "PATCH"),
    "notification": (("notifications", "threads", 0), "PATCH"),
}
_EVERYDAY = ("repository", "issue")
_NEW_TOKEN = "Make a token under Settings, Applications"


async def server(forge: Forge) -> str:
    try:
        product = await forge.product()
    except NotFound:
        next_step = "Give the address of its front page, with any sub-path"
        raise Unavailable(f"No Forgejo or Gitea answers at {forge.http.instance.url}", next_step) from None
    return str(product)


async def identity(forge: Forge) -> str:
    if not forge.http.token:
        return f"anonymous, so only public reads work. {forge.call.how_to_give_token(forge.http.instance)} for more"
    if not await _has_scope(forge, "GET", "user"):
        return await forge.me_if_known() or "the token is valid, but needs the scope read:user to tell whose it is"
    user = await forge.get(RawUser, "user")
    return f"{user.login}, an administrator" if user.is_admin else user.login


async def scopes(forge: Forge) -> str:
    if not forge.http.token:
        return "none, without a token"
    wanted = "read" if forge.call.settings.access == "read" else "write"
    levels = await asyncio.gather(*(_level(forge, area, wanted) for area in _PROBES))
    held = dict(zip(_PROBES, levels, strict=True))
    found = ", ".join(f"{level}:{area}" for area, level in held.items() if level) or "none"
    lacking = [f"{wanted}:{area}" for area in _EVERYDAY if held[area] != wanted]
    if lacking:
        next_step = _NEW_TOKEN
        if all(held[area] for area in _EVERYDAY):
            next_step += ", or run with --access read"
        raise Forbidden(f"The token lacks {', '.join(lacking)}; it has {found}", next_step)
    absent = ", ".join(f"read:{area}" for area, level in held.items() if not level)
    return f"{found}. Some tools also need {absent}" if absent else found


async def _level(forge: Forge, area: str, highest: str) -> str | None:
    path, write = _PROBES[area]
    if highest == "write" and await _has_scope(forge, write, *path):
        return "write"
    if await _has_scope(forge, "GET", *path):
        return "read"
    return None


async def _has_scope(forge: Forge, method: str, *path: Segment) -> bool:
    if method == "GET":
        response = await forge.http.get(forge.path(*path))
    else:
        response = await probe(forge.http, method, forge.path(*path))
    if response.status == 403 and "scope" in response.reason("message"):
        return False
    if not response.ok and response.status not in (403, 404, 422):
        raise await forge.failure(response, *path)
    return True


async def git(forge: Forge) -> str:
    try:
        return " ".join(reversed(await find_git(forge.call)))
    except Unsupported as lack:
        return f"not usable, so blame, conflicts, cherry-picks and the like will not work. {lack.next_step}"


CHECKS = (server, identity, scopes, git)
