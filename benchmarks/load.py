"""50 callers make 100,000 mixed calls, or the number given, to two replicas on a bad network. One is killed."""

import asyncio
import logging
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.servers import megabytes, real_servers
from forgehand.sandbox.conda import programs
from forgehand.sandbox.gitea import free_port
from tests.support.crowd import Crowd, Faults, Member
from tests.support.proxy import running_proxy
from tests.support.serving import Replica, running_replica

CALLERS, CALLS = 50, 100_000
FAULTY = 0.02  # the share of the replicas' requests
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
    calls, memory, faults = int(sys.argv[1]) if sys.argv[1:] else CALLS, [], Faults(FAULTY)
    with (
        real_servers() as (forge, redmine, scratch),
        running_proxy(forge.url) as one,
        running_proxy(redmine.url) as two,
    ):
        members = [Member.seeded(forge, redmine) for _ in range(CALLERS)]
        environment = {"FORGEJO_URL": one.url, "REDMINE_URL": two.url}
        one.on("*", "", faults)
        two.on("*", "", faults)
        with (
            running_replica(scratch / "killed", environment, "--auth", "per-user") as killed,
            running_replica(scratch / "survivor", environment, "--auth", "per-user") as survivor,
            behind_nginx([killed, survivor], scratch) as url,
        ):
            fatal = random.randrange(calls * 2 // 5, calls * 3 // 5)

            def after_call(done: int) -> None:
                if done % (calls // 10) == 0:
                    memory.append(megabytes(survivor.process.pid))
                    print(f"{done:,} calls, {len(crowd.faults)} faults of ours", file=sys.stderr, flush=True)
                if done == fatal:
                    killed.process.kill()

            crowd = Crowd(members, calls, after_call, has_faults=True)
            asyncio.run(crowd.run([url]))
    counts = crowd.counts
    rows = {
        f"Calls by {CALLERS} callers": f"{counts['calls']:,}",
        "Faults put in": ", ".join(f"{faults.counts[kind]:,} × {kind}" for kind in Faults.KINDS),
        "Asked for a neighbour's data, and got none": f"{counts['refused']:,}",
        "Ended in an error that names the fault": f"{counts['failed']:,}",
        f"Cut off by the kill, after call {fatal:,}": f"{counts['cut off']:,}",
        "Writes reported": ", ".join(f"{counts[f'writes {end}']:,} {end}" for end in ("done", "failed", "unknown")),
        "Pairs of equal writes": f"{counts['twins']:,}",
        "Leaks, and writes lost, doubled, crossed or falsely reported": len(crowd.faults),
        "The survivor's memory after each tenth of the calls, MB": ", ".join(f"{size:.0f}" for size in memory),
    }
    print("| Measure | Result |\n|---|---|", *(f"| {name} | {value} |" for name, value in rows.items()), sep="\n")
    assert not crowd.faults, crowd.faults[:20]


if __name__ == "__main__":
    main()
