"""What `forgehand doctor` asks a Redmine. Each check says what it found, or raises."""

from forgehand.core.errors import Forbidden, NotFound, Unavailable
from forgehand.core.records import Empty
from forgehand.redmine.client import Redmine
from forgehand.redmine.records import RawUser, names_of


async def server(redmine: Redmine) -> str:
    try:
        await redmine.get(Empty, "projects", limit=1)
    except NotFound:
        raise Unavailable(f"No Redmine answers at {redmine.http.instance.url}", "Check the URL") from None
    return "Redmine, whose API tells no version"


async def identity(redmine: Redmine) -> str:
    if not redmine.http.token:
        return f"anonymous, so only public reads work. {redmine.call.how_to_give_token(redmine.http.instance)} for more"
    user = await redmine.me()
    return f"{user.login}, an administrator" if user.admin else user.login


async def rights(redmine: Redmine) -> str:
    """A key has no scopes: it can do what its user's roles can."""
    projects = await redmine.projects()
    user = await redmine.me() if redmine.http.token else RawUser()
    if not projects and (redmine.policy.is_confined or not user.admin):
        mend = "Check --allow, and have" if redmine.policy.is_confined else "Have"
        raise Forbidden("No project is within reach", f"{mend} a manager add the user to a project")
    ids = {project.id for project in projects}
    memberships = [membership for membership in user.memberships if membership.project.id in ids]
    roles: set[str] = set()
    for membership in memberships:
        roles.update(names_of(membership.roles))
    found = f"projects within reach: {len(projects)}"
    if roles:
        found += f"; a member of {len(memberships)}, as {', '.join(sorted(roles))}"
    return found


CHECKS = (server, identity, rights)
