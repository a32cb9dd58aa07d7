"""The `forgehand` command."""

import sys

import click

from forgehand import __version__
from forgehand.cli.approve import approve
from forgehand.cli.cache import cache
from forgehand.cli.config import config
from forgehand.cli.demo.command import demo
from forgehand.cli.doctor import doctor
from forgehand.cli.journal import journal
from forgehand.cli.login import login, logout
from forgehand.cli.operations import call, read, tools
from forgehand.cli.options import with_settings
from forgehand.cli.printing import show
from forgehand.cli.serve import serve
from forgehand.cli.sign_ins import sign_ins
from forgehand.core.errors import Failure


@click.group(
    commands=[login, logout, serve, sign_ins, call, read, tools, approve, journal, doctor, config, cache, demo],
    context_settings={"max_content_width": 110},
)
@click.version_option(__version__, prog_name="forgehand")
@with_settings
def forgehand(**flags: object) -> None:
    """Lets AI agents work in Forgejo, Gitea and Redmine over MCP.

    Begin with `forgehand login URL`, then `forgehand config CLIENT --write`. With no server at
    hand, try `forgehand demo`.
    """


def main() -> None:
    try:
        forgehand(prog_name="forgehand")
    except Failure as failure:
        show(failure, err=True)
        sys.exit(1)
