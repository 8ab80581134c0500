"""The routes behind the Health tab."""

import time
from functools import lru_cache
from typing import Annotated

from fastapi import APIRouter, Body, Response

from shunter.compile.publishing import last_edit
from shunter.review.api import Field, as_json
from shunter.review.deployment import Deployment
from shunter.review.labelling.workspace import Workspace
from shunter.serving.status_facts import catalog_facts, deployment_facts


def routes(deployment: Deployment, workspace: Workspace) -> APIRouter:
    """Return the routes that show what `shunter status` does, replay dead letters and roll back."""
    router = APIRouter()

    @lru_cache(maxsize=1)
    def folder_version(_edited: float) -> str:
        return workspace.run(workspace.trial_router).version

    @router.get("/health")
    def health() -> Response:
        status = deployment.status()
        return as_json(
            {
                "facts": [*catalog_facts(status), *deployment_facts(status)],
                "warnings": status.warnings,
                "shared": deployment.is_shared(),
                "memory": status.memory,
                "bundle": status.bundle,
                "live_since": deployment.bundles.switched(),
                "earlier_bundles": len(deployment.bundles.earlier()),
                "dead_letters": deployment.dead_letters(),
                "now": time.time(),
            }
        )

    @router.get("/folder")
    def compiled_folder() -> Response:
        edited = max(last_edit(workspace.folder), workspace.folder.stat().st_mtime)
        # Compiling can take a minute, so the figures above do not wait for it.
        return as_json({"bundle": folder_version(edited)})

    @router.get("/backlog")
    def backlog() -> Response:
        return as_json({"requests": deployment.backlog(), "now": time.time()})

    @router.get("/failed")
    def failed_messages(queue: str) -> Response:
        return as_json({"requests": deployment.failed_messages(queue), "now": time.time()})

    @router.post("/replay")
    def replay(entries: Annotated[list[str], Body(embed=True)]) -> Response:
        return as_json({"replayed": deployment.replay(entries), "workers": deployment.has_workers()})

    @router.post("/replay-queue")
    def replay_queue(queue: Field) -> Response:
        return as_json({"replayed": deployment.replay_queue(queue)})

    @router.post("/rollback")
    def rollback(bundle: Field) -> Response:
        deployment.roll_back(bundle)
        return as_json({"workers": deployment.has_workers()})

    return router
