"""Which branches a request to the forge changes, or puts at risk."""

from forgehand.core.config.branches import shadowed_by
from forgehand.core.records import Empty
from forgehand.forgejo.effects.merges import open_pulls_into
from forgehand.forgejo.effects.requests import Request


async def require_branches(request: Request) -> None:
    patterns = request.forge.call.settings.branch_patterns
    fields = request.fields
    match request.parts:
        case ["POST", "repo", "contents"]:
            patterns.require(fields.get("new_branch") or fields.get("branch") or await request.default_branch())
        case ["POST", "repo", "branches"]:
            patterns.require(fields["new_branch_name"])
        case ["PATCH", "repo", "branches", name]:
            patterns.require(name, fields["name"])
        case ["DELETE", "repo", "branches", name]:
            await _require_deletable(request, name)
        case ["POST", "repo", "pulls", index, "merge"]:
            pull = await request.pull(index)
            patterns.require(pull.base.ref)
            if fields.get("delete_branch_after_merge") and not pull.head.ref.startswith("refs/pull/"):
                await _require_deletable(request, pull.head.ref)
        case ["POST", "repo", "pulls", index, "update"]:
            patterns.require((await request.pull(index)).head.ref)
        case ["PATCH", "repo", "pulls", _] if fields.get("base"):  # a scheduled merge would follow, and none is shown
            patterns.require(fields["base"])
        case ["PATCH", "repo"] if fields.get("default_branch"):
            patterns.require(fields["default_branch"], await request.default_branch())
        case ["POST", "repo", "branch_protections"]:
            patterns.require_rule(fields["rule_name"])
        case [_, "repo", "branch_protections", rule]:
            patterns.require_rule(rule)
        case ["POST", "repo", "tags"]:
            await _require_no_shadow(request, fields["tag_name"])
        case [_, "repo", "releases", *_]:
            if tag := await request.published_tag():
                await _require_no_shadow(request, tag)
        case ["POST", *_, "repos"] if fields.get("auto_init"):
            if not fields.get("default_branch"):
                raise patterns.refusal("With auto_init, default_branch must name the branch to make")
            patterns.require(fields["default_branch"])


async def _require_deletable(request: Request, branch: str) -> None:
    """The forge may turn the pull requests into a deleted branch to the default one, with their scheduled merges."""
    patterns = request.forge.call.settings.branch_patterns
    patterns.require(branch)
    pulls = await open_pulls_into(request.forge, "/".join(request.home[1:]), branch)
    if pulls and not patterns.admits(default := await request.default_branch()):
        raise patterns.refusal(f"Deleting {branch} could make {default} the base of pull request #{pulls[0].number}")


async def _require_no_shadow(request: Request, tag: str) -> None:
    """Where a tag and a branch have one name, git takes the tag."""
    patterns = request.forge.call.settings.branch_patterns
    for branch in dict.fromkeys([tag, shadowed_by(tag) or tag]):
        if patterns.admits(branch):
            continue
        if await request.forge.find(Empty, *request.home, "branches", branch) is not None:
            raise patterns.refusal(f"A tag {tag} would be taken for the branch {branch}")
