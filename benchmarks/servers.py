"""The real servers for a benchmark, and what a process takes of memory."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx2

from forgehand.sandbox.conda import programs
from forgehand.sandbox.gitea import Sandbox, forge_binary, free_port, running_forge
from tests.support.redmine import RedmineServer, running_redmine

REDMINE_PROCESSES = 4
NGINX = """
daemon off;
master_process off;
user {user} {group};
pid {folder}/nginx.pid;
events {{}}
http {{
    access_log off;
    client_max_body_size 0;
    client_body_temp_path {folder}; proxy_temp_path {folder};
    fastcgi_temp_path {folder}; uwsgi_temp_path {folder}; scgi_temp_path {folder};
    upstream behind {{ least_conn; {servers} }}
    server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_pass http://behind;
            proxy_http_version 1.1;
            proxy_set_header Host $http_host;
            proxy_buffering off;
            proxy_read_timeout 600s;
        }}
    }}
}}
"""


@contextmanager
def behind_nginx(urls: list[str], port: int, folder: Path) -> Iterator[str]:
    """One URL for those servers. Each request goes to the least busy."""
    settings = folder / "nginx.conf"
    servers = " ".join(f"server {urlsplit(url).netloc};" for url in urls)
    settings.write_text(
        NGINX.format(folder=folder, port=port, servers=servers, user=folder.owner(), group=folder.group())
    )
    with subprocess.Popen([programs("nginx", "nginx") / "nginx", "-c", settings, "-e", folder / "nginx.log"]) as nginx:
        try:
            while not (folder / "nginx.pid").exists():
                assert nginx.poll() is None, (folder / "nginx.log").read_text()
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            nginx.kill()


@contextmanager
def parallel_redmine(folder: Path) -> Iterator[RedmineServer]:
    """Several processes on one database, as a real Redmine has. An outside one is taken as it is."""
    ports = [free_port() for _ in range(REDMINE_PROCESSES - 1)]
    with running_redmine(folder, further_ports=ports) as redmine:
        if os.environ.get("FORGEHAND_TEST_REDMINE_URL"):
            yield redmine
            return
        urls = [redmine.url, *(f"http://127.0.0.1:{port}" for port in ports)]
        for url in urls:  # a process compiles much for its first page
            httpx2.get(f"{url}/issues", timeout=120).raise_for_status()
        with behind_nginx(urls, free_port(), folder) as url:
            redmine.move_to(url)
            yield redmine


@contextmanager
def real_servers() -> Iterator[tuple[Sandbox, RedmineServer, Path]]:
    """A forge, a Redmine and a scratch folder."""
    with tempfile.TemporaryDirectory() as scratch:
        forge_folder, redmine_folder = Path(scratch, "forge"), Path(scratch, "redmine")
        forge_folder.mkdir()
        redmine_folder.mkdir()
        with running_forge(forge_binary(), forge_folder) as forge, parallel_redmine(redmine_folder) as redmine:
            yield forge, redmine, Path(scratch)


def megabytes(pid: int, *, peak: bool = False) -> float:
    """Resident memory, as Linux tells it."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{'VmHWM' if peak else 'VmRSS'}:\s+(\d+)", status)[0]) / 1024
