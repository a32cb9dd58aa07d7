"""The only access to what Redmine shows only on its web pages, such as which fields a user may set and their choices.

A page can fail, and a proxy may let only the API through. Each question then falls back on the API, or answers
`UNKNOWN`. No module outside this package sees a page.
"""

from forgehand.redmine.domain.web.answers import UNKNOWN, CustomField, RecordKind, Unknown
from forgehand.redmine.domain.web.filters import filterable_fields
from forgehand.redmine.domain.web.formats import (
    describe_for_filter,
    describe_for_issue,
    describe_for_record,
    own_fields,
    tracker_field_ids,
)
from forgehand.redmine.domain.web.issues import choices_of, journal_numbered, lock_version, may_set, settable_fields
from forgehand.redmine.domain.web.learnt import HELD_BY_ID, Learnt
from forgehand.redmine.domain.web.shown import shown_in_time_entry, shown_values
from forgehand.redmine.domain.web.zones import AccountZone, account_zone, server_offset

__all__ = ["HELD_BY_ID", "UNKNOWN", "AccountZone", "CustomField", "Learnt", "RecordKind", "Unknown", "choices_of"]
__all__ += ["describe_for_filter", "describe_for_issue", "describe_for_record", "filterable_fields"]
__all__ += ["journal_numbered", "lock_version", "may_set", "own_fields", "settable_fields", "tracker_field_ids"]
__all__ += ["account_zone", "server_offset", "shown_in_time_entry", "shown_values"]
