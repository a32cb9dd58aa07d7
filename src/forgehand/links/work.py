"""What needs the caller's attention, on every instance."""

import asyncio
from dataclasses import replace

from forgehand.core.config.instances import FORGEJO, Instance
from forgehand.core.errors import Failure, Unsupported
from forgehand.core.operations import Call, Effect, Page, Paging, operation
from forgehand.links.work_items import WorkItem


@operation(Effect.READ, listed=True, words="todo dashboard assigned tasks")
async def my_work(call: Call, paging: Paging) -> Page[WorkItem]:
    """What needs my attention everywhere: my stuck pulls, reviews asked of me, mentions, issues."""
    instances = [one for one in call.settings.instances if one.backend.name not in call.denials.backends]
    failures: dict[str, Failure] = {}

    async def of(instance: Instance) -> list[WorkItem]:
        try:
            return await _work_on(call, instance)
        except Failure as failure:
            failures[f"{instance.backend.noun.capitalize()} instance {instance.name}"] = failure
            return []

    found = [item for items in await asyncio.gather(*map(of, instances)) for item in items]
    missing = " ".join(f"{name} is left out: {failure}" for name, failure in sorted(failures.items()))
    if not instances:
        raise Unsupported("No instance is configured, or --deny forbids them all")
    if len(failures) == len(instances):
        first = next(iter(failures.values()))
        raise type(first)(missing)
    page = paging.with_default_limit(50).slice(sorted(found, key=lambda item: item.urgency))
    return replace(page, note=missing or None)


async def _work_on(call: Call, instance: Instance) -> list[WorkItem]:
    # Imported on use, so that a back end that is not configured is never loaded.
    if instance.backend is FORGEJO:
        from forgehand.forgejo.client import Forge
        from forgehand.links import forge_work

        call.denials.require("search_issues", "list_repo_pull_requests")
        return await forge_work.work_on(Forge.provide(call, instance.name))
    from forgehand.links import redmine_work
    from forgehand.redmine.client import Redmine

    call.denials.require("listIssues")
    return await redmine_work.work_on(Redmine.provide(call, instance.name))
