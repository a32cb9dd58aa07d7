"""Plays an Actions runner for one repository of the sandbox: it runs nothing, and reports the log that it is given."""

import hashlib
import io
import re
import time
import zipfile
from dataclasses import dataclass

from tests.support.forge import SeededRepo, product_of

WAIT_SECONDS = 60


def eventually(look):
    """What `look` returns, once it is something. The forge starts runs and posts statuses from a queue."""
    deadline = time.monotonic() + WAIT_SECONDS
    while not (found := look()):
        assert time.monotonic() < deadline, "the forge never got there"
        time.sleep(0.1)
    return found


def jobs_of(repo, run_id):
    found = repo.api("GET", f"/actions/runs/{run_id}/jobs")
    return sorted(found["jobs"] if isinstance(found, dict) else found, key=lambda job: job["id"])


@dataclass(frozen=True)
class Runner:
    repo: SeededRepo
    credentials: dict

    @classmethod
    def register(cls, repo, label):
        method = "GET" if product_of(repo.account).name == "Forgejo" else "POST"
        token = repo.api(method, "/actions/runners/registration-token")["token"]
        runner = cls(repo, {})._call("Register", name="test", token=token, labels=[label])["runner"]
        return cls(repo, {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]})

    def fetch(self):
        """Starts the next waiting job, and returns its task."""
        return eventually(lambda: self._call("FetchTask").get("task"))

    def finish(self, task, result, log):
        """`result` is `success` or `failure`."""
        now = "2026-01-02T03:04:05Z"  # always the same, so that it can be played back
        rows = [{"time": now, "content": line} for line in re.findall(r"(.*)\n", log)]
        self._call("UpdateLog", taskId=task, index=0, rows=rows, noMore=True)
        state = {"id": task, "result": f"RESULT_{result.upper()}", "stoppedAt": now}
        self._call("UpdateTask", state=state)

    def upload(self, task, name, files):
        """Keeps `{path: text}` as an artifact of the task's run."""
        client, context, packed = self.repo.account.client, task["context"], io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for path, text in files.items():
                archive.writestr(path, text)
        data, service = packed.getvalue(), "/twirp/github.actions.results.api.v1.ArtifactService"

        def call(procedure, **message):
            message |= {"workflow_run_backend_id": context["run_id"], "workflow_job_run_backend_id": "1", "name": name}
            url = client.base_url.copy_with(path=f"{service}/{procedure}")
            headers = {"Authorization": f"Bearer {context['gitea_runtime_token']}"}
            return client.post(url, json=message, headers=headers).raise_for_status().json()

        client.put(
            call("CreateArtifact", version=4)["signedUploadUrl"] + "&comp=block", content=data
        ).raise_for_status()
        call("FinalizeArtifact", size=str(len(data)), hash=f"sha256:{hashlib.sha256(data).hexdigest()}")

    def _call(self, procedure, **message):
        client = self.repo.account.client
        url = client.base_url.copy_with(path=f"/api/actions/runner.v1.RunnerService/{procedure}")
        response = client.post(url, json=message, headers=self.credentials)
        assert response.is_success, response.text
        return response.json()
