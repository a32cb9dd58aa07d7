"""An operation is one typed async function, marked with `@operation(…)`."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import Any, ClassVar, TypeVar

from forgehand.core.config.instances import Backend
from forgehand.core.operations.resources import Resource

Function = TypeVar("Function", bound=Callable[..., Awaitable[Any]])


class Effect(IntEnum):
    READ = 0
    WRITE = 1
    DESTRUCTIVE = 2  # no history can undo it, or it changes who has access

    @property
    def access(self) -> str:
        """The least `--access` that allows this effect."""
        return ("read", "write", "full")[self]


class Risk(Enum):
    """What makes an ordinary write need `--access full` in some calls. A value completes the sentence "… if it"."""

    ERASES = "erases what no history keeps"
    CHANGES_ACCESS = "changes who has access"
    SPEAKS_FOR_OTHERS = "changes words that stand in another person's name"


class Group:
    """A parameter type that stands for several arguments, as `Repo` does for `owner`, `repo` and `instance`.

    The arguments are the parameters of the class's `provide` method or, without one, its dataclass
    fields. Those may be groups in turn.
    """

    needs_whole_instance: ClassVar[bool] = False  # if set, --allow disables each operation that takes this group


@dataclass(frozen=True)
class Declaration:
    """What `@operation(…)` takes. The function stays an ordinary one, which other operations may call."""

    effect: Effect
    listed: bool = False  # in the default tool list
    words: str = ""  # extra search words for find_tools that the docstring lacks
    overwrites: bool = False  # replaces or removes something, even if history keeps it
    full_access_if: tuple[Risk, ...] = ()  # the risks that `Call.require_full_access` may name
    one_way: str = ""  # why no call of it can be undone
    # For --deny. The gate finds a write's effects by itself, but only request by request.
    includes: tuple[str, ...] = ()  # the tools whose effect every call of it has, or whose data it shows
    includes_if: Mapping[str, str] = field(default_factory=dict)  # such a tool for each argument that adds one
    own_steps: tuple[str, ...] = ()  # the tools whose requests it sends only to finish or withdraw what it made
    resource: Resource | None = None
    completes: str | None = None  # not a tool: suggests values for this template variable
    prompt: bool = False  # not a tool: returns a prompt's text
    internal: bool = False  # not a tool: lower layers reach it through the index
    http_only: bool = False  # if set, find_tools does not offer it on stdio or in a shell
    # For an operation outside a back end's package: the back ends that must be configured.
    needs: tuple[Backend, ...] = ()

    def __call__(self, function: Function) -> Function:
        vars(function)["declaration"] = self
        return function


operation = Declaration
