"""`forgehand doctor`."""

import asyncio
import importlib
import sys
from contextlib import aclosing
from typing import Any

import click

from forgehand.cli.options import configured_settings, with_settings
from forgehand.cli.printing import show
from forgehand.core.config.instances import Instance
from forgehand.core.errors import Failure
from forgehand.core.operations import Effect
from forgehand.core.operations.call import Caller
from forgehand.core.operations.declaration import Operation
from forgehand.core.operations.dispatch import Dispatcher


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
    for function in importlib.import_module(f"forgehand.{instance.backend.name}.domain.diagnosis").CHECKS:
        check = Operation(Effect.READ, function=function)
        try:
            show(f"  ok    {check.name:9} {await dispatcher.run(check, {'instance': instance.name}, Caller())}")
        except Failure as failure:
            show(f"  FAIL  {check.name:9} {failure}")
            return False
    return True
