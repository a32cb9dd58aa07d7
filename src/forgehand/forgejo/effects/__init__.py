"""--deny and --branches on a forge. A write is judged by what it does, whichever tool or undo sends it."""

from forgehand.core.operations.call import Target
from forgehand.core.writes.judging import require_effects
from forgehand.forgejo.effects.branches import require_branches
from forgehand.forgejo.effects.requests import Reader, Request
from forgehand.forgejo.effects.tools import effects_of


async def judge(forge: Reader, target: Target) -> None:
    call = forge.call
    if target.action == "push to":  # `domain/git/pushing.py` has judged what its commits do
        if not str(target.place).endswith(".wiki"):  # the forge gives no repository such a name
            call.settings.branch_patterns.require(target.path)
        return
    request = Request.of(forge, target)
    async for tool in effects_of(request):
        require_effects(call, tool)
    if call.settings.branches:
        await require_branches(request)
