"""`forgehand doctor`."""

import asyncio
import sys
from contextlib import aclosing
from typing import Any

import click

from forgehand.cli.options import configured_settings, with_settings
from forgehand.cli.printing import show
from forgehand.core.config.instances import FORGEJO, Backend, Instance
from forgehand.core.errors import Failure
from forgehand.core.operations import Effect
from forgehand.core.operations.call import Caller
from forgehand.core.operations.declaration import Declaration
from forgehand.core.operations.dispatch import Dispatcher
from forgehand.core.operations.index import Operation


@click.command()
@with_settings
def doctor(**flags: Any) -> None:
    """Check each instance: that it answers, what it is, who you are there, and what you may do."""
    sys.exit(not asyncio.run(_examine_all(Dispatcher(configured_settings(flags)))))


async def _examine_all(dispatcher: Dispatcher) -> bool:
    async with aclosing(dispatcher):
        return all([await _examine(dispatcher, instance) for instance in dispatcher.settings.instances])


async def _examine(dispatcher: Dispatcher, instance: Instance) -> bool:
    """Stops at the first failure, which the later checks would only repeat."""
    show(f"{instance.backend.name}.{instance.name} at {instance.url}")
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
