"""Sort keys for a list of issues. Redmine ignores those that it does not know, and answers 200."""

import re

from forgehand.core.names import spelling

MOST_SORT_KEYS = 3  # Redmine drops the rest

_SORT_KEYS = (
    "id",
    "project",
    "tracker",
    "parent",
    "status",
    "priority",
    "subject",
    "author",
    "assigned_to",
    "category",
    "fixed_version",
    "created_on",
    "updated_on",
    "closed_on",
    "start_date",
    "due_date",
    "done_ratio",
    "estimated_hours",
)
_SORT_SPELLINGS = {spelling(key): key for key in _SORT_KEYS} | {
    "assignee": "assigned_to",
    "version": "fixed_version",
    "created": "created_on",
    "updated": "updated_on",
}


def parse_sort(typed: str) -> str:
    keys = []
    for part in typed.lower().split(","):
        name, *direction = re.split(r"[:\s]+(asc|desc)(?:ending)?$", part.strip())
        if spelling(name) not in _SORT_SPELLINGS:
            raise ValueError(f"must be keys, each with an optional :desc, from {', '.join(_SORT_KEYS)}")
        keys.append(":".join([_SORT_SPELLINGS[spelling(name)], *direction[:1]]))
    if len(keys) > MOST_SORT_KEYS:
        raise ValueError(f"must have at most {MOST_SORT_KEYS} keys")
    return ",".join(keys)
