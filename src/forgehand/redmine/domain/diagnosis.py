"""What `forgehand doctor` asks a Redmine. Each check says what it found, or raises."""

from forgehand.core.errors import Forbidden, NotFound, Unavailable
from forgehand.redmine.client import Redmine


async def server(redmine: Redmine) -> str:
    try:
        await redmine.get("projects", limit=1)
    except NotFound:
        raise Unavailable(f"No Redmine answers at {redmine.http.instance.url}", "Check the URL") from None
    return "Redmine, whose API tells no version"


async def identity(redmine: Redmine) -> str:
    if not redmine.http.token:
        return f"anonymous, so only public reads work. {redmine.call.how_to_give_token(redmine.http.instance)} for more"
    user = await redmine.me()
    return f"{user['login']}{', an administrator' if user.get('admin') else ''}"


async def rights(redmine: Redmine) -> str:
    """A key has no scopes: it can do what its user's roles can."""
    projects = await redmine.projects()
    user = await redmine.me() if redmine.http.token else {}
    if not projects and (redmine.policy.is_confined or not user.get("admin")):
        mend = "Check --allow, and have" if redmine.policy.is_confined else "Have"
        raise Forbidden("No project is within reach", f"{mend} a manager add the user to a project")
    ids = {project["id"] for project in projects}
    memberships = [membership for membership in user.get("memberships", []) if membership["project"]["id"] in ids]
    roles = ", ".join(sorted({role["name"] for membership in memberships for role in membership["roles"]}))
    member = f"; a member of {len(memberships)}, as {roles}" if roles else ""
    return f"projects within reach: {len(projects)}{member}"


CHECKS = (server, identity, rights)
