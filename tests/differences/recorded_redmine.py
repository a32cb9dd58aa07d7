"""A Redmine for one test: the live one behind a recorder, or what one was recorded to answer."""

import os
from contextlib import ExitStack

from tests.support.proxy import Answer, running_proxy
from tests.support.recordings import ORIGIN, Player, Recorder, name_suffix
from tests.support.redmine import RedmineServer


def recorded_site(request, folder):
    """The body of a fixture whose parameters are the `sources` of that folder."""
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
            rule = Player(folder / request.param / f"{name}.jsonl")
        front.on("*", "", rule)

        def ruby(code):
            return front.client.post(f"{front.url}/ruby", json=code).raise_for_status().json()["value"]

        site = RedmineServer(front.url, key, ruby, suffix=name_suffix(name))
        yield site
        if request.param != "live":
            rule.check()
        elif os.environ.get("FORGEHAND_TEST_RECORD"):
            rule.save(folder / f"redmine-{real.version[0]}.{real.version[1]}" / f"{name}.jsonl")
