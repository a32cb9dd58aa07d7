"""Lists whose filters are too long for a URL, as when --allow admits many projects.

Redmine also reads parameters from the body of a GET, so the filters' values go there. If a proxy drops the body,
Redmine lists time entries without any filter. So an answer counts only if it shows that the body arrived.
"""

from collections.abc import Sequence
from urllib.parse import urlencode

from forgehand.core.errors import Failure, Unavailable
from forgehand.core.http.connection import Segment
from forgehand.core.http.responses import Response
from forgehand.core.parallel import both
from forgehand.core.records import Record
from forgehand.core.writes import Fields
from forgehand.redmine.api import Api

_LONGEST_QUERY = 1_800  # WEBrick takes 2,083 bytes with the path, and IIS 2,048
_IF_DROPPED = "Any proxy must pass on the body of a GET, or else --allow must admit fewer projects"


_FAR_PAGE = 1_000_000


class _RawWindow(Record, frozen=True):
    offset: int | None = None


def is_too_long(query: Fields) -> bool:
    return len(urlencode(query, doseq=True)) > _LONGEST_QUERY


async def long_list(redmine: Api, path: Sequence[Segment], query: Fields) -> Response:
    """`query` is in Redmine's long form. A site that lets no body through may still take the long URL."""
    try:
        return await _with_values_in_body(redmine, path, query)
    except Failure as refusal:
        try:
            return await redmine.success(*path, **query)
        except Failure as failure:
            if failure.status != 414:
                raise
        refusal.next_step += f". {_IF_DROPPED}"
        raise


async def _with_values_in_body(redmine: Api, path: Sequence[Segment], query: Fields) -> Response:
    await redmine.authorise("GET", path)
    in_url = {name: value for name, value in query.items() if not name.startswith("v[")}
    values = {}
    for name, value in query.items():
        if name not in in_url and value:
            values[name.removeprefix("v[").removesuffix("][]")] = value
    # The body's offset overrides the URL's page, and the answer repeats the offset that was used.
    offset = in_url.pop("offset", None) or 0
    in_url["page"] = _FAR_PAGE
    asking = redmine.http.get_with_body(redmine.path(*path), in_url, {"v": values, "offset": offset})
    _, response = await both(redmine.confirmed_user(), asking)
    if not response.ok:
        raise await redmine.failure(response, *path)
    if response.decode(_RawWindow).offset != offset:
        raise Unavailable("Redmine did not get the list of projects that --allow admits", "Tell this server's operator")
    return response
