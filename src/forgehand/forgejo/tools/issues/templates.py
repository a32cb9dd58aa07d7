"""The templates that a repository offers for new issues."""

from dataclasses import dataclass

from forgehand.core.names import resolve
from forgehand.core.operations import Effect, Offset, Page, Paging, Text, operation
from forgehand.core.untyped import Json
from forgehand.forgejo.client import Repo


@dataclass(frozen=True)
class Template:
    name: str
    about: str | None
    title: str | None
    labels: list[str]
    assignees: list[str]
    body: Text


@operation(Effect.READ)
async def list_issue_templates(
    repo: Repo, paging: Paging, name: str | None = None, offset: Offset = 0
) -> Page[Template]:
    """List a repository's issue templates and forms, each with the title, labels and body to give create_issue."""
    templates = await repo.get("issue_templates") or []

    def view(raw: Json) -> Template:
        text = raw.get("content") or "\n\n".join(filter(None, map(_section, raw.get("body") or [])))
        body = Text.window(text, repo.continuation("list_issue_templates", name=raw["name"]), offset)
        labels, assignees = raw.get("labels") or [], raw.get("assignees") or []
        return Template(raw["name"], raw.get("about"), raw.get("title"), labels, assignees, body)

    return paging.slice([view(raw) for raw in ([resolve("template", name, templates)] if name else templates)])


def _section(field: Json) -> str | None:
    """A form's field under the heading that the forge gives it, with its instructions as a Markdown comment."""
    told = field.get("attributes") or {}
    if field["type"] == "markdown":
        return f"<!-- {told.get('value', '').strip()} -->"
    options = [option["label"] if isinstance(option, dict) else str(option) for option in told.get("options") or []]
    is_ticked = field["type"] == "checkboxes"
    hints = [
        "Required." if (field.get("validations") or {}).get("required") else None,
        told.get("description") or told.get("placeholder"),
        f"Choose from: {', '.join(options)}" if options and not is_ticked else None,
    ]
    hint = " ".join(map(str, filter(None, hints)))
    lines = [f"### {told.get('label')}", hint and f"<!-- {hint} -->", str(told.get("value") or "")]
    return "\n".join(filter(None, [*lines, *(f"- [ ] {option}" for option in options if is_ticked)]))
