import os
import sys

import pytest

from forgehand.cli.main import main


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def run(monkeypatch, capsys, home):
    """Runs the command with only that environment, and gives its exit code, output and errors."""

    def run(*words, **environment):
        monkeypatch.setattr(os, "environ", {"HOME": str(home), **environment})
        monkeypatch.setattr(sys, "argv", ["forgehand", *words])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
