"""Plants a secret in every text field that belongs to a repository or a project."""

import re

from tests.support.proxy import Answer

# What these answer belongs to no repository or project, except where an entry names one.
_OF_THE_SITE = re.compile(
    r"/api/v1/(version|settings/\w+|user|user/orgs|(users|orgs)/[^/]+)"
    r"|/(users(/\w+)?|groups(/\d+)?|roles(/\d+)?|queries|custom_fields|issue_statuses|trackers|enumerations/\w+)\.json"
)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+(Z|[+-][\d:]+)?)?")


def planting(secret, answer_of):
    """For a proxy, in place of `answer_of`."""

    def planted(value, is_inside):
        if isinstance(value, dict):
            is_inside = is_inside or bool(value.get("project") or value.get("project_id"))
            return {key: planted(member, is_inside) for key, member in value.items()}
        if isinstance(value, list):
            return [planted(member, is_inside) for member in value]
        return value + secret if is_inside and isinstance(value, str) and not _MOMENT.fullmatch(value) else value

    def answer(request):
        real = answer_of(request)
        if real.status != 200 or "json" not in real.headers.get("content-type", ""):
            return real
        return Answer(200, planted(real.json(), not _OF_THE_SITE.fullmatch(request.path)), real.headers)

    return answer
