"""Questions about time zones. The API shows none."""

import re
from dataclasses import dataclass

from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.web.answers import UNKNOWN, Unknown
from forgehand.redmine.domain.web.pages import page_text, web_page


@dataclass(frozen=True)
class AccountZone:
    name: str  # such as "Osaka"
    label: str  # such as "(GMT+09:00) Osaka"


async def account_zone(redmine: Redmine) -> AccountZone | Unknown | None:
    """None for an account that has chosen no zone, and for an anonymous caller."""
    if not redmine.http.token:
        return None
    page = await web_page(redmine, "my", "account")
    form = page.form("pref") if page else None
    if form is None:
        return UNKNOWN
    name = form.selected("time_zone")
    if not name:
        return None
    return AccountZone(name, form.choices("time_zone")[name])


async def server_offset(redmine: Redmine) -> str | Unknown:
    """Such as `+02:00` or `Z`. A feed with no entries is dated now, by the server's clock."""
    feed = await page_text(redmine, "issues", format="atom", set_filter=1, issue_id=0)
    updated = re.search(r"<updated>[-\dT:]+(Z|[+-]\d\d:\d\d)</updated>", feed or "")
    return updated[1] if updated else UNKNOWN
