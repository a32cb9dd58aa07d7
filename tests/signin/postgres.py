"""A throwaway PostgreSQL."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from forgehand.sandbox.gitea import free_port
from tests.signin.browsers import missing
from tests.support.runner import eventually


@contextmanager
def running_postgres():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    programs, port = Path(found or missing("PostgreSQL")).resolve().parent, free_port()
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # as whom it does not run
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        subprocess.run([programs / "initdb", "--no-sync", "-U", "tests", "-A", "trust", "data"], check=True, **options)
        address = ["-h", "127.0.0.1", "-p", str(port)]
        with subprocess.Popen([programs / "postgres", "-D", "data", "-k", "", "-F", *address], **options) as process:
            try:
                eventually(lambda: subprocess.run([programs / "pg_isready", *address], **options).returncode == 0)
                yield f"postgresql://tests@127.0.0.1:{port}/postgres"
            finally:
                process.send_signal(signal.SIGINT)  # after SIGTERM it would wait for open connections
