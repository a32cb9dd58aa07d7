"""Where versions of Redmine differ. Each test runs on the live one, and on what newer ones were recorded to answer.

A test here must do the same in every run: no random names, no clock, and no request that goes round `site`.
"""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.proxy import Answer, running_proxy
from tests.support.recordings import ORIGIN, Player, Recorder, name_suffix, sources
from tests.support.redmine import RedmineServer

RECORDED = Path(__file__).parent / "recorded"


@pytest.fixture(params=sources(RECORDED, pytest.mark.redmine))
def site(request):
    """A `RedmineServer` with people of this test's own."""
    name = request.node.originalname
    with ExitStack() as stack:
        if request.param == "live":
            real = request.getfixturevalue("redmine")
            front, key = stack.enter_context(running_proxy(real.url)), real.admin.key

            def send(asked):
                if asked.path != "/ruby":
                    return asked.forward()
                return Answer.of_json({"value": real.ruby(asked.json())})

            rule = Recorder({real.url: ORIGIN, key: "admin"}, send)
        else:
            front, key = stack.enter_context(running_proxy()), "admin"
            rule = Player(RECORDED / request.param / f"{name}.jsonl")
        front.on("*", "", rule)

        def ruby(code):
            return front.client.post(f"{front.url}/ruby", json=code).raise_for_status().json()["value"]

        site = RedmineServer(front.url, key, ruby, suffix=name_suffix(name))
        yield site
        if request.param != "live":
            rule.check()
        elif os.environ.get("FORGEHAND_TEST_RECORD"):
            rule.save(RECORDED / f"redmine-{real.version[0]}.{real.version[1]}" / f"{name}.jsonl")
