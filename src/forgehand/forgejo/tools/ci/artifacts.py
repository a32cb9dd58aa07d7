"""The files that CI runs have kept."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from forgehand.core.errors import NotFound
from forgehand.core.http.connection import Segment
from forgehand.core.operations import Effect, Id, Page, Paging, operation
from forgehand.core.records import Record
from forgehand.documents.options import ReadOptions
from forgehand.documents.reader import read_document
from forgehand.documents.reply import Document
from forgehand.forgejo.client import Repo
from forgehand.forgejo.products import ARTIFACTS
from forgehand.forgejo.records import moment
from forgehand.forgejo.tools.ci.actions import actions_of
from forgehand.snapshot.downloads import RemoteFile


class RawRunReference(Record, frozen=True):
    id: int | None = None


class RawArtifact(Record, frozen=True):
    id: int = 0
    name: str = ""
    size_in_bytes: int = 0
    run_id: int | None = None
    workflow_run: RawRunReference = RawRunReference()  # Gitea's form of run_id
    expired: bool = False
    created_at: datetime | None = None
    updated_at: datetime | None = None


@dataclass(frozen=True)
class Artifact:
    artifact_id: int
    name: str
    size: int
    run_id: int | None
    created: datetime | None
    expired: bool | None

    @classmethod
    def of(cls, raw: RawArtifact) -> Self:
        return cls(
            artifact_id=raw.id,
            name=raw.name,
            size=raw.size_in_bytes,
            run_id=raw.run_id or raw.workflow_run.id,
            created=moment(raw.created_at),
            expired=raw.expired or None,
        )


@operation(Effect.READ, words="workflow actions")
async def list_artifacts(repo: Repo, paging: Paging, run_id: Id | None = None) -> Page[Artifact]:
    """List the artifacts (build outputs, reports) of a CI run, or of all runs."""
    actions = await actions_of(repo)
    actions.product.require(ARTIFACTS)
    path: tuple[Segment, ...] = ("actions", "artifacts")
    if run_id:
        await actions.run(run_id)  # Gitea has an empty list for a run that does not exist
        path = ("actions", "runs", run_id, "artifacts")
    return await repo.page(RawArtifact, *path, paging=paging, view=Artifact.of, key=actions.product.artifacts_key)


@operation(Effect.READ, words="get workflow build actions coverage")
async def read_artifact(repo: Repo, artifact_id: Id, options: ReadOptions) -> Document:
    """Download a CI artifact and read the files in it as text, as read_attachment does with an archive."""
    (await repo.product()).require(ARTIFACTS)
    path = ("actions", "artifacts", artifact_id)
    raw = await repo.get(RawArtifact, *path)
    if raw.expired:
        raise NotFound(f"The artifact {raw.name} has expired", "Run its workflow again")

    async def stream() -> AsyncGenerator[bytes, None]:
        async with repo.stream(*path, "zip") as answer:
            async for chunk in answer.aiter_bytes():
                yield chunk

    # A second attempt of the run may put other bytes under the same id.
    key = f"artifact {artifact_id} {raw.updated_at} {raw.size_in_bytes}"
    remote = RemoteFile(repo.http.instance.url, key, f"{raw.name}.zip", None, stream)
    return await read_document(repo.call, remote, options)
