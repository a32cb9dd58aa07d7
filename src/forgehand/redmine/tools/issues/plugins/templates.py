"""The templates that a project offers for new issues, through the Issue Templates plugin."""

from dataclasses import dataclass

from forgehand.core.errors import Forbidden, NotFound
from forgehand.core.names import resolve, resolve_name
from forgehand.core.operations import Effect, Offset, Page, Paging, Text, operation
from forgehand.core.parallel import gather_limited
from forgehand.core.records import Record, converted
from forgehand.redmine.audience.plugins import PluginTexts
from forgehand.redmine.audience.screening import Json
from forgehand.redmine.domain.plugins.asking import NotInstalled
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawNamed

_TEXTS = PluginTexts(
    "show_issue_templates", ("edit_issue_templates",), ("title", "issue_title", "note"), ("description",)
)


class RawOffer(Record, frozen=True):
    issue_templates: list[Json] = []
    inherit_templates: list[Json] = []
    global_issue_templates: list[Json] = []


class RawTemplate(Record, frozen=True):
    title: str = ""
    note: str | None = None
    issue_title: str | None = None
    description: str = ""


@dataclass(frozen=True)
class Template:
    name: str
    about: str | None
    tracker: str
    subject: str | None
    description: Text


@operation(Effect.READ, words="ticket form")
async def list_issue_templates(
    project: Project, paging: Paging, tracker: str | None = None, name: str | None = None, offset: Offset = 0
) -> Page[Template]:
    """List a project's issue templates (a plugin), each with the tracker, subject and description to give
    createIssue."""
    trackers = project.raw.trackers
    if tracker:
        trackers = [resolve("tracker", tracker, trackers)]
    offers = await gather_limited(lambda one: _offered(project, one), trackers)
    found = [(one, raw) for one, templates in zip(trackers, offers, strict=True) for raw in templates]
    if name:
        wanted = resolve_name("template", name, dict.fromkeys(raw.title for _, raw in found))
        found = [(one, raw) for one, raw in found if raw.title == wanted]

    def view(position: int) -> Template:
        one, raw = found[position]
        rest = project.redmine.call.again().with_arguments(page=position + 1, limit=1)
        return Template(raw.title, raw.note, one.name, raw.issue_title, Text.window(raw.description, rest, offset))

    positions = paging.slice(range(len(found))).items
    return paging.wrap([view(position) for position in positions], len(found))


async def _offered(project: Project, tracker: RawNamed) -> list[RawTemplate]:
    """What the form for a new issue offers. The list for all trackers fails where a template is inherited."""
    redmine = project.redmine.unshown
    try:
        offer = await redmine.get(
            RawOffer, *project.path, "issue_templates", "list_templates", issue_tracker_id=tracker.id
        )
    except NotFound:
        raise NotInstalled.of("Issue Templates") from None
    except Forbidden as refusal:
        cause = f"The module for issue templates is off in {project.name}"
        if any(module.name == "issue_templates" for module in project.raw.enabled_modules):
            cause = f"Issue templates need the permission {_TEXTS.reading}, in a project that is open"
        raise Forbidden(cause, refusal.next_step) from None
    records = [*offer.issue_templates, *offer.inherit_templates, *offer.global_issue_templates]
    await _TEXTS.note(redmine, records, f"the issue templates of {project.name}", project.raw)
    return converted(list[RawTemplate], records)
