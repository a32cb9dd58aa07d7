"""50 callers with their own tokens make 10,000 mixed calls to two replicas behind nginx. One is killed midway."""

import asyncio
import logging
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.servers import megabytes, real_servers
from forgehand.sandbox.conda import programs
from forgehand.sandbox.gitea import free_port
from tests.support.crowd import Crowd, Member
from tests.support.serving import Replica, running_replica

CALLERS, CALLS = 50, 10_000
NGINX = """
daemon off;
master_process off;
user {user} {group};
pid {folder}/nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}; proxy_temp_path {folder};
    fastcgi_temp_path {folder}; uwsgi_temp_path {folder}; scgi_temp_path {folder};
    upstream forgehand {{ {servers} }}
    server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_pass http://forgehand;
            proxy_http_version 1.1;
            proxy_set_header Host $host;
            proxy_buffering off;
            proxy_read_timeout 600s;
        }}
    }}
}}
"""


@contextmanager
def behind_nginx(replicas: list[Replica], folder: Path) -> Iterator[str]:
    port, settings = free_port(), folder / "nginx.conf"
    servers = " ".join(f"server {urlsplit(replica.url).netloc};" for replica in replicas)
    settings.write_text(
        NGINX.format(folder=folder, port=port, servers=servers, user=folder.owner(), group=folder.group())
    )
    with subprocess.Popen([programs("nginx", "nginx") / "nginx", "-c", settings, "-e", folder / "nginx.log"]) as nginx:
        try:
            while not (folder / "nginx.pid").exists():
                assert nginx.poll() is None, (folder / "nginx.log").read_text()
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            nginx.kill()


def main() -> None:
    logging.disable(logging.ERROR)  # each client reports the killed replica
    memory = {}
    with real_servers() as (forge, redmine, scratch):
        members = [Member.seeded(forge, redmine) for _ in range(CALLERS)]
        environment = {"FORGEJO_URL": forge.url, "REDMINE_URL": redmine.url}
        with (
            running_replica(scratch / "killed", environment, "--auth", "per-user") as killed,
            running_replica(scratch / "survivor", environment, "--auth", "per-user") as survivor,
            behind_nginx([killed, survivor], scratch) as url,
        ):

            def after_call(done: int) -> None:
                if done % (CALLS // 5) == 0:
                    memory[done] = megabytes(survivor.process.pid)
                if done == CALLS // 2:
                    killed.process.kill()

            crowd = Crowd(members, CALLS, after_call)
            asyncio.run(crowd.run([url]))
    counts, first = crowd.counts, next(iter(memory.values()))
    print("| Measure | Result |\n|---|---|")
    print(f"| Calls by {CALLERS} callers | {counts['calls']:,} |")
    print(f"| Asked for a neighbour's data, and got none | {counts['refused']:,} |")
    print(f"| Cut off by the kill | {counts['cut off']:,} |")
    print(f"| Acknowledged writes | {counts['acknowledged writes']:,} |")
    print(f"| Leaks, failed calls, and writes lost or doubled | {len(crowd.faults)} |")
    ratios = ", ".join(f"{size / first:.2f}" for size in memory.values())
    print(f"| The survivor's memory after each {CALLS // 5:,} calls | {ratios} × {first:.0f} MB |")
    assert not crowd.faults, crowd.faults[:10]


if __name__ == "__main__":
    main()
