"""One address before the replicas."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from forgehand.sandbox.conda import programs
from tests.support.serving import Replica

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
            proxy_set_header Host $http_host;
            proxy_buffering off;
            proxy_read_timeout 600s;
        }}
    }}
}}
"""


@contextmanager
def behind_nginx(replicas: list[Replica], port: int, folder: Path) -> Iterator[None]:
    settings = folder / "nginx.conf"
    servers = " ".join(f"server {urlsplit(replica.url).netloc};" for replica in replicas)
    settings.write_text(
        NGINX.format(folder=folder, port=port, servers=servers, user=folder.owner(), group=folder.group())
    )
    with subprocess.Popen([programs("nginx", "nginx") / "nginx", "-c", settings, "-e", folder / "nginx.log"]) as nginx:
        try:
            while not (folder / "nginx.pid").exists():
                assert nginx.poll() is None, (folder / "nginx.log").read_text()
                time.sleep(0.05)
            yield
        finally:
            nginx.kill()
