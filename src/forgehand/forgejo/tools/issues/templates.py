"""The templates that a repository offers for new issues."""

from dataclasses import dataclass

from forgehand.core.names import resolve_name
from forgehand.core.operations import Effect, Offset, Page, Paging, Text, operation
from forgehand.core.records import Record
from forgehand.forgejo.client import Repo


class RawOption(Record, frozen=True):
    label: str = ""


class RawAttributes(Record, frozen=True):
    """From the form's YAML. The forge checks only those that the field's type uses, so any may be of any type."""

    label: object = None
    description: object = None
    placeholder: object = None
    value: object = None
    options: list[RawOption | str | int | float | bool] = []


class RawValidations(Record, frozen=True):
    required: object = None


class RawFormField(Record, frozen=True):
    type: str = ""
    attributes: RawAttributes = RawAttributes()
    validations: RawValidations = RawValidations()


class RawTemplate(Record, frozen=True):
    name: str = ""
    about: str | None = None
    title: str | None = None
    labels: list[str] = []
    assignees: list[str] = []
    content: str = ""  # of a Markdown template
    body: list[RawFormField] = []  # of a form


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
    templates = await repo.get(list[RawTemplate], "issue_templates")
    if name:
        wanted = resolve_name("template", name, [template.name for template in templates])
        templates = [template for template in templates if template.name == wanted]

    def view(raw: RawTemplate) -> Template:
        text = raw.content or "\n\n".join(_section(field) for field in raw.body)
        body = Text.window(text, repo.continuation("list_issue_templates", name=raw.name), offset)
        return Template(raw.name, raw.about, raw.title, raw.labels, raw.assignees, body)

    return paging.slice([view(raw) for raw in templates])


def _section(field: RawFormField) -> str:
    """A form's field under the heading that the forge gives it, with its instructions as a Markdown comment."""
    attributes = field.attributes
    value = str(attributes.value or "")
    if field.type == "markdown":
        return f"<!-- {value.strip()} -->"
    lines = [f"### {attributes.label}"]
    if hint := _hint(field):
        lines.append(f"<!-- {hint} -->")
    if value:
        lines.append(value)
    if field.type == "checkboxes":
        lines += [f"- [ ] {option}" for option in _options(field)]
    return "\n".join(lines)


def _hint(field: RawFormField) -> str:
    hints = []
    if field.validations.required:
        hints.append("Required.")
    if description := field.attributes.description or field.attributes.placeholder:
        hints.append(str(description))
    options = _options(field)
    if options and field.type != "checkboxes":
        hints.append(f"Choose from: {', '.join(options)}")
    return " ".join(hints)


def _options(field: RawFormField) -> list[str]:
    """A checkbox is an object with a label, and a dropdown's option is plain text."""
    return [option.label if isinstance(option, RawOption) else str(option) for option in field.attributes.options]
