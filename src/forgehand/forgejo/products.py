"""How Forgejo, Gitea and their versions differ. Operations ask a `Product`, and never compare names or numbers."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

from forgehand.core.errors import Unsupported

Name = Literal["Forgejo", "Gitea"]


@dataclass(frozen=True)
class Feature:
    """Something that an API gained, with the first version of each product that has it. None means never."""

    what: str
    forgejo: str | None
    gitea: str | None


DISPATCH = Feature("starting a workflow", forgejo="11", gitea="1.24")
RUNS = Feature("workflow runs", forgejo="14", gitea="1.25")
JOBS = Feature("the jobs of a run", forgejo="16.0.0-dev", gitea="1.25")
JOB_LOGS = Feature("job logs", forgejo="16", gitea="1.25")
CANCELLING = Feature("cancelling a run", forgejo="16", gitea=None)
RERUNNING = Feature("running a workflow again", forgejo=None, gitea="1.26")
ARTIFACTS = Feature("artifacts", forgejo="16.0.0-dev", gitea="1.25")
SKIPPED_STATUS = Feature("the state skipped", forgejo="16", gitea="1.25")
REPLIES = Feature("replies to inline comments", forgejo="7", gitea=None)
RANGES = Feature("comments on a range of lines", forgejo="16", gitea=None)
RESOLVING = Feature("resolving a thread", forgejo=None, gitea="1.26")

_ACTION_EVENTS = ("action_run_failure", "action_run_recover", "action_run_success")


@dataclass(frozen=True)
class Product:
    name: Name
    version: str

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    def has(self, feature: Feature) -> bool:
        first = feature.forgejo if self._is_forgejo else feature.gitea
        return first is not None and self._is_at_least(first)

    def require(self, feature: Feature, instead: str = "use the web page") -> None:
        if self.has(feature):
            return
        firsts = {"Forgejo": feature.forgejo, "Gitea": feature.gitea}
        have = " and ".join(f"{name} {first.removesuffix('.0.0-dev')}" for name, first in firsts.items() if first)
        cause = f"{self} has no API for {feature.what}"
        raise Unsupported(cause, f"It is there from {have} on. Until then, {instead}")

    @property
    def _is_forgejo(self) -> bool:
        return self.name == "Forgejo"

    # Issues and pull requests

    def title_size(self, title: str) -> tuple[int, str]:
        """A title's size against the limit of 255, and the unit in which it is counted."""
        if self._is_forgejo:
            return len(title.encode(errors="replace")), "bytes of UTF-8"
        return sum(map(_gitea_width, title)), "characters, most of those beyond Latin-1 counting twice"

    def search_term(self, phrase: str) -> str:
        """The `q` that finds exactly these words.

        Otherwise Forgejo matches similar words, and treats `-a` or `is:b` as syntax.
        """
        if not self._is_forgejo:
            return phrase
        escaped = re.sub(r'(["\\])', r"\\\1", phrase)
        return f'"{escaped}"'

    @property
    def may_search_for_quotes(self) -> bool:
        """Where it is set to search its database, Forgejo 11 looks for the quotation marks too."""
        return self._is_forgejo and not self._is_at_least("14")

    @property
    def sorts_issues(self) -> bool:
        return self._is_forgejo and self._is_at_least("11")

    @property
    def no_due_date(self) -> str | None:
        """What clears a milestone's date. Gitea erases one that an edit leaves out."""
        return "9999-12-31T00:00:00Z" if self._is_forgejo else None

    @property
    def base_filter(self) -> str:
        """What narrows a list of pull requests to one base branch. Older versions ignore it."""
        return "base" if self._is_forgejo else "base_branch"

    @property
    def shows_pending_comments(self) -> bool:
        """Both show the body of a pending review that came through the API. Gitea shows its inline comments too."""
        return not self._is_forgejo

    @property
    def may_skip_rebase(self) -> bool:
        """A merge is not rebased if the pull's stored count of commits behind is 0, and that lags behind a push."""
        return self._is_forgejo and self._is_at_least("12")

    @property
    def stores_blame_lines(self) -> bool:
        """An inline comment holds the line's number in the commit that wrote the line, not in the head."""
        return self._is_forgejo and self._is_at_least("15.0.2")

    # Branch protection

    @property
    def admins_field(self) -> str:
        """The field of a rule that makes it apply to administrators."""
        return "apply_to_admins" if self._is_forgejo else "block_admin_merge_override"

    # Actions

    @property
    def has_github_actions_api(self) -> bool:
        """Gitea copies GitHub's fields and filters for runs and jobs. Forgejo has its own."""
        return not self._is_forgejo

    @property
    def workflow_folders(self) -> tuple[str, ...]:
        """Only the first that exists is read."""
        if self._is_forgejo:
            return (".forgejo", ".gitea", ".github")
        return (".gitea", ".github")

    @property
    def artifacts_key(self) -> str | None:
        """The field that holds a list of artifacts. Forgejo sends the list unwrapped."""
        return None if self._is_forgejo else "artifacts"

    @property
    def true_input(self) -> str:
        """Older versions of Forgejo read a boolean input as a form's checkbox, and all other words as false."""
        if self._is_forgejo and not self._is_at_least("14"):
            return "on"
        return "true"

    # Webhooks

    @property
    def has_forgejo_hook_type(self) -> bool:
        return self._is_forgejo

    @property
    def own_hook_events(self) -> tuple[str, ...]:
        """The events that not every product offers."""
        if not self._is_forgejo:
            return ("package", "status", "workflow_run", "workflow_job")
        if self._is_at_least("12"):
            return ("package", *_ACTION_EVENTS)
        return ("package",)

    @property
    def hook_events_fixed_at_creation(self) -> tuple[str, ...]:
        """An update can turn these neither on nor off."""
        return self.own_hook_events if self._is_forgejo else ()

    @property
    def hook_events_for_the_web_only(self) -> tuple[str, ...]:
        """Not even a new webhook can be given these through the API."""
        if self._is_forgejo and not self._is_at_least("12"):
            return ("package",)
        return ()

    @property
    def may_hide_hook_header(self) -> bool:
        """Later versions of Gitea report every authorization header as empty. 1.25.5 is the last one known not to."""
        return not self._is_forgejo and self._is_at_least("1.25.6")

    def _is_at_least(self, version: str) -> bool:
        """A build without a version number is assumed to be new."""
        own = _rank(self.version)
        other = _rank(version)
        return own is None or other is None or own >= other


def _rank(version: str) -> tuple[int, ...] | None:
    """A development build comes before its release."""
    numbers = re.match(r"v?(\d+)(?:\.(\d+)(?:\.(\d+))?|$)", version)
    if not numbers:
        return None
    is_release = "dev" not in version
    return (*map(int, numbers.groups("0")), is_release)


def _gitea_width(character: str) -> int:
    if character <= "\xff":
        return 1
    category = unicodedata.category(character)
    is_narrow = category[0] in "MZ" or category in ("Cf", "Cs")
    if is_narrow and character != "\u3000":
        return 1
    return 2
