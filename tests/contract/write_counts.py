"""A pytest plugin: with --every-write, the run fails unless each write tool has succeeded in some test."""

from collections import Counter

import pytest

from forgehand.core.operations import Effect
from forgehand.core.operations.index import CATALOG, Operation, all_tools

_calls = Counter()


def pytest_addoption(parser):
    parser.addoption("--every-write", action="store_true", help="fail unless every write tool succeeds in some test")


@pytest.fixture(autouse=True)
def _count_calls(monkeypatch, request):
    run = Operation.run

    async def counted(self, *arguments):
        result = await run(self, *arguments)
        request.node.user_properties.append(("succeeded", self.name))  # which reaches the main process
        return result

    monkeypatch.setattr(Operation, "run", counted)


def pytest_runtest_logreport(report):
    if report.when == "call" and report.passed:
        _calls.update(value for name, value in report.user_properties if name == "succeeded")


def pytest_sessionfinish(session):
    config = session.config
    if config.getoption("--every-write") and not hasattr(config, "workerinput"):
        writes = [tool.name for tool in all_tools() if tool.effect is not Effect.READ and tool.area != CATALOG]
        untested = [name for name in writes if not _calls[name]]
        summary = f"\n{len(writes) - len(untested)} of {len(writes)} write tools succeeded"
        summary += f", in {sum(_calls[name] for name in writes)} calls" + "".join(f"; never {n}" for n in untested)
        config.pluginmanager.get_plugin("terminalreporter").write_line(summary, red=bool(untested))
        if untested:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
