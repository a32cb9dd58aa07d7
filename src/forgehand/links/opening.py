"""`open_link`: turns a link into a call of the read tool for what it names."""

import re

from forgehand.core.config.instances import BACKENDS, DEFAULT, FORGEJO
from forgehand.core.config.settings import Settings
from forgehand.core.errors import InvalidInput
from forgehand.core.operations import Call, Effect, operation
from forgehand.core.operations.registry import Registry
from forgehand.core.replies import Delegation
from forgehand.links.addresses import Address, locate, unwrapped
from forgehand.links.forge_links import forge_call
from forgehand.links.redmine_links import redmine_call

_REPO = r"([\w.-]+/[\w.-]+)"

# What people write for things on the forge, and the web path that each stands for.
_SHORT_FORMS = {
    r"/?(attachments/[0-9a-f-]{36})": r"\1",  # as it appears in an issue's body
    _REPO + r"#([0-9]+)": r"\1/issues/\2",
    _REPO + r"!([0-9]+)": r"\1/pulls/\2",
    _REPO + r"@([0-9a-fA-F]{4,64})": r"\1/commit/\2",
    r"([\w-]+/[\w.-]+)": r"\1",  # with a dot, the owner would be a host
}


@operation(Effect.READ, listed=True, words="resolve fetch")
async def open_link(call: Call, registry: Registry, link: str) -> Delegation:
    """Read a Forgejo or Redmine link: a web URL, a forgejo:// or redmine:// URI, owner/repo#12 or owner/repo@sha."""
    link = unwrapped(link)
    if link.partition("://")[0] in BACKENDS:
        return _resource_call(registry, link)
    if re.search(r"\s\S+://", link):
        raise InvalidInput("That is a text with a link in it", "Pass one link alone")
    address = locate(link, call.settings.instances) or _short_form(link, call.settings)
    if address is None:
        # The link is not quoted, since it may hold a password.
        roots = ", ".join(dict.fromkeys(instance.url for instance in call.settings.instances))
        cause = "The link is on no configured instance, and other sites are never fetched"
        raise InvalidInput(cause, f"Pass a URL below {roots}, or owner/repo#12 for an issue on a forge")
    if {".", ".."} & set(address.path):
        raise InvalidInput("The link's path has a . or .. in it", "Pass it as a browser shows it")
    if address.instance.backend is FORGEJO:
        wanted = await forge_call(call, address)
    else:
        wanted = await redmine_call(call, address)
    return Delegation(wanted.tool, {name: value for name, value in wanted.arguments.items() if value is not None})


def _resource_call(registry: Registry, uri: str) -> Delegation:
    tool, variables = registry.resource(uri)
    assert tool.resource is not None
    return Delegation(tool.name, tool.resource.arguments_from(variables))


def _short_form(link: str, settings: Settings) -> Address | None:
    forges = settings.instances_of(FORGEJO)
    for form, path in _SHORT_FORMS.items():
        if found := re.fullmatch(form, link):
            if len(forges) > 1 and all(forge.name != DEFAULT for forge in forges):
                raise InvalidInput(f"{link} may be on any of {len(forges)} forges", "Pass its whole URL")
            return Address(settings.instance(FORGEJO, None), found.expand(path).split("/"), {}, "")
    return None
