"""A real S3 store on loopback: conda-forge's SeaweedFS."""

import json
import subprocess
from contextlib import contextmanager, suppress

import httpx2

from forgehand.sandbox.conda import programs
from forgehand.sandbox.gitea import free_port
from tests.support.runner import eventually

KEYS = {"accessKey": "tests", "secretKey": "only-for-this-store"}


def store_binary():
    return programs("seaweedfs", "seaweedfs 4.*") / "weed"


@contextmanager
def running_store(folder):
    """Gives the forge settings that keep every file there, and have the store serve it."""
    identities = [{"name": "forge", "credentials": [KEYS], "actions": ["Admin", "Read", "Write", "List"]}]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    options = {
        **ports,
        **{f"{part}.localSocket": folder / f"{part}.sock" for part in ("filer", "s3")},
        "ip": "127.0.0.1",
        "dir": folder,
        "s3": "true",
        "s3.config": folder / "s3.json",
        "s3.port.iceberg": 0,
        "master.peers": "none",
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 0,
        "volume.minFreeSpace": 0,
    }
    command = [store_binary(), "server", *(f"-{name}={value}" for name, value in options.items())]
    address = f"127.0.0.1:{ports['s3.port']}"
    with (folder / "log").open("wb") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:

        def answers():
            assert process.poll() is None, (folder / "log").read_text()[-2000:]
            with suppress(httpx2.TransportError):
                return httpx2.get(f"http://{address}/healthz", trust_env=False).is_success

        try:
            eventually(answers)
            storage = {"STORAGE_TYPE": "minio", "SERVE_DIRECT": "true", "MINIO_ENDPOINT": address}
            keys = {"MINIO_ACCESS_KEY_ID": KEYS["accessKey"], "MINIO_SECRET_ACCESS_KEY": KEYS["secretKey"]}
            # A bucket's name must not make its address pass for a login page.
            bucket = {"MINIO_BUCKET": "sso-login", "MINIO_CHECKSUM_ALGORITHM": "md5"}
            yield {"storage": storage | keys | bucket, "repository": {"STREAM_ARCHIVES": "false"}}
        finally:
            process.kill()
