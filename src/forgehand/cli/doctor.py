"""`forgehand doctor`."""

import asyncio
import sys
from contextlib import aclosing
from typing import Any

import click

from forgehand.cli.options import configured_settings, with_settings
from forgehand.cli.printing import show
from forgehand.core.config.instances import FORGEJO, Backend, Instance
from forgehand.core.config.settings import JOURNAL_KEY_VARIABLE
from forgehand.core.errors import Failure
from forgehand.core.operations import Effect
from forgehand.core.operations.call import Caller
from forgehand.core.operations.declaration import Declaration
from forgehand.core.operations.dispatch import Dispatcher
from forgehand.core.operations.index import Operation
from forgehand.core.operations.registry import Registry


@click.command()
@with_settings
def doctor(**flags: Any) -> None:
    """Check each instance: that it answers, what it is, who you are there, and what you may do. Then the journal
    and the policy."""
    sys.exit(not asyncio.run(_examine_all(Dispatcher(configured_settings(flags)))))


async def _examine_all(dispatcher: Dispatcher) -> bool:
    async with aclosing(dispatcher):
        verdicts = [await _examine(dispatcher, instance) for instance in dispatcher.settings.instances]
        verdicts.append(await _examine_journal(dispatcher))
        _show_policy(dispatcher.registry)
        return all(verdicts)


def _show_policy(registry: Registry) -> None:
    settings = registry.settings
    show("policy")
    show(f"  --access {settings.access}")
    if settings.allow:
        show(f"  --allow {','.join(settings.allow)}")
    if settings.deny:
        denied = [name for name in registry.tools if name in registry.denials]
        show(f"  --deny {','.join(settings.deny)}, which switches off: {' '.join(denied) or 'nothing here'}")
    if settings.branches:
        show(f"  --branches {','.join(settings.branches)}")
    show(f"  --private-to-public {settings.private_to_public}")
    show(f"  --outsiders {settings.outsiders}")


async def _examine_journal(dispatcher: Dispatcher) -> bool:
    from forgehand.core.journal.store import Search

    settings = dispatcher.settings
    if not settings.journal_days:
        show("journal is off, so no change can be listed or undone")
        return True
    journal = dispatcher.shared.stores(settings).journal
    show("journal in PostgreSQL" if journal.database.is_shared else f"journal at {journal.database.location}")
    if settings.access == "read":
        show(f"  ok    {'writing':9} not needed with --access read")
        return True
    try:
        await journal.check()
        newest = await journal.find(Search(), 1)
    except Failure as failure:
        show(f"  FAIL  {'writing':9} {failure}")
        return False
    show(f"  ok    {'writing':9} changes are kept for {settings.journal_days:g} days")
    if newest and newest[0].entry is None:
        show(f"  FAIL  {'key':9} The newest entry has another key. Give every replica the same {JOURNAL_KEY_VARIABLE}.")
        return False
    return True


async def _examine(dispatcher: Dispatcher, instance: Instance) -> bool:
    """Stops at the first failure, which the later checks would only repeat."""
    show(f"{instance.backend.name}.{instance.name} at {instance.url}")
    if instance.backend.name in dispatcher.registry.denials.backends:
        show(f"  not checked, because of --deny {instance.backend.name}")
        return True
    for check in _checks(instance.backend):
        try:
            show(f"  ok    {check.name:9} {await dispatcher.run(check, {'instance': instance.name}, Caller())}")
        except Failure as failure:
            show(f"  FAIL  {check.name:9} {failure}")
            return False
    return True


def _checks(backend: Backend) -> list[Operation]:
    # Imported on use, so that the other commands start without the back ends.
    from forgehand.core.operations.indexing import describe
    from forgehand.forgejo.domain import diagnosis as of_forge
    from forgehand.redmine.domain import diagnosis as of_redmine

    functions = of_forge.CHECKS if backend is FORGEJO else of_redmine.CHECKS
    return [describe(function, Declaration(Effect.READ)) for function in functions]
