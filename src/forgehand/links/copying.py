"""Files that are passed by reference, so that a model never has to retype their bytes."""

import re
from dataclasses import dataclass

from forgehand.core.config.instances import BACKENDS
from forgehand.core.errors import Failure, InvalidInput, Unauthenticated, Unsupported
from forgehand.core.operations import Call, Effect, operation
from forgehand.core.operations.registry import Registry
from forgehand.core.operations.uploads import require_within_limit
from forgehand.core.replies import Delegation
from forgehand.core.shares import in_thread
from forgehand.forgejo.client import Forge, Repo
from forgehand.forgejo.tools.attachments import files as attachments
from forgehand.forgejo.tools.files.reading import whole_file
from forgehand.links.opening import open_link
from forgehand.redmine.client import Redmine
from forgehand.redmine.tools.attachments.reading import Holder, attachment_by_id, remote_of
from forgehand.signin.users import user_of
from forgehand.snapshot.downloads import RemoteFile, stored
from forgehand.snapshot.inbox import SCHEME, Inbox

_PLACES = {"issue": "index", "pr": "index", "comment": "comment_id", "release": "release_id"}
_ATTACHED = re.compile(
    rf"forgejo://repo/([^/]+)/([^/]+)/({'|'.join(_PLACES)})/(\d{{1,18}})/attachment/(\d{{1,18}})(?:\?instance=(.+))?"
)
_FORMS = (
    "Give a file's or attachment's web link, forgejo://repo/OWNER/REPO/file/PATH, "
    "forgejo://repo/OWNER/REPO/issue/N/attachment/ID or redmine://issue/N/attachment/ID"
)


@dataclass(frozen=True)
class UploadAddress:
    command: str
    url: str
    copy_from: str


@operation(Effect.WRITE, http_only=True, one_way="It changes nothing on an instance", words="url binary")
async def create_upload_address(call: Call) -> UploadAddress:
    """Get a single-use address to which your shell sends a local file. Then pass the reply's copy_from to a tool that
    attaches or commits a file."""
    if not call.caller.server_url:
        raise Unsupported("Upload addresses exist only over HTTP", "Pass local_path, below the server's --upload-root")
    if (tokens := call.caller.tokens) is not None:  # otherwise anyone could fill the disk
        if not tokens:
            raise Unauthenticated("This server uses each caller's own token", "Send one")
        await user_of(*next(iter(tokens.items())), call.settings)
    handle, ticket = await Inbox(call.settings).open(call.caller.identity)
    url = f"{call.caller.server_url}/uploads/{ticket}"
    return UploadAddress(f"curl -T FILE {url}", url, handle)


@operation(Effect.READ, internal=True)
async def bytes_of(call: Call, link: str) -> bytes:
    """The caller's rights and --allow hold as for a read of it."""
    if link.strip().startswith(SCHEME):
        data = await Inbox(call.settings).read(link.strip())
        await in_thread(call.reading.note_copy, "a file that was sent to an upload address", data)
        return data
    aside = call.aside()
    source = aside.reading
    try:
        data = await _fetched(aside, link)
        await source.settle()
    except Failure:  # which may quote what was read
        await source.settle()
        call.reading.private |= source.private
        call.reading.outsiders_texts |= source.outsiders_texts
        raise
    finally:
        source.cancel()
    if source.public and not source.private:
        call.outgoing.copied.append(data)
    else:
        await in_thread(call.reading.note_copy, ", ".join(sorted(source.private)) or link.strip(), data)
    return data


async def _fetched(call: Call, link: str) -> bytes:
    registry = Registry(call.settings)
    await call.sign_in(*BACKENDS.values())
    wanted = _attached(link.strip()) or await open_link(call, registry, link)
    registry.authorise(registry.tool(wanted.tool))
    given = wanted.arguments
    if wanted.tool == "get_file_contents":
        data = await whole_file(_repo(call, wanted), given["filepath"], given.get("ref"))
    else:
        remote = await _remote(call, wanted)
        async with stored(call, remote) as place:
            require_within_limit(remote.size or 0, call.settings)
            data = await in_thread((await place.file()).read_bytes)
    require_within_limit(len(data), call.settings)
    return data


def _attached(link: str) -> Delegation | None:
    found = _ATTACHED.fullmatch(link)
    if not found:
        return None
    place = {"owner": found[1], "repo": found[2], _PLACES[found[3]]: int(found[4]), "instance": found[6]}
    return Delegation("read_attachment", place | {"attachment_id": int(found[5])})


def _repo(call: Call, wanted: Delegation) -> Repo:
    given = wanted.arguments
    return Repo.provide(Forge.provide(call, given.get("instance")), given["owner"], given["repo"])


async def _remote(call: Call, wanted: Delegation) -> RemoteFile:
    given = {name.lower().replace("_", ""): value for name, value in wanted.arguments.items()}
    match wanted.tool:
        case "read_attachment":
            place = {name: wanted.arguments.get(name) for name in _PLACES.values()}
            parent = attachments.Parent.provide(_repo(call, wanted), **place)
            return attachments.remote_of(parent.repo, await parent.asset(given["attachmentid"]))
        case "read_attachment_by_uuid":
            return await attachments.remote_by_uuid(Forge.provide(call, given.get("instance")), given["uuid"])
        case "getAttachmentText" | "getAttachmentById":
            redmine = Redmine.provide(call, given.get("instance"))
            number = int(given["attachmentid"])
            if "issueid" in given:
                return remote_of(redmine, await Holder.issue(redmine, int(given["issueid"])).attachment(number))
            return remote_of(redmine, await attachment_by_id(redmine, number))
    raise InvalidInput("That link names no file", _FORMS)
