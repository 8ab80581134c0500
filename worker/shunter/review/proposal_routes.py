"""The routes behind the tab Missing scenes."""

from fastapi import APIRouter, Response

from shunter.review.api import Field, as_json
from shunter.review.labelling.workspace import Workspace
from shunter.review.proposals import Acceptance, Proposals


def routes(proposals: Proposals, workspace: Workspace) -> APIRouter:
    """Return the routes that list, name, accept and reject proposed scenes."""
    router = APIRouter(prefix="/proposals")

    @router.get("")
    def find() -> Response:
        return as_json(workspace.run(proposals.find))

    @router.post("/name")
    def name(id: Field) -> Response:
        return as_json(proposals.name(id))

    @router.post("/accept")
    def accept(acceptance: Acceptance) -> Response:
        return as_json({"scene": proposals.accept(acceptance)})

    @router.post("/reject")
    def reject(id: Field) -> None:
        proposals.reject(id)

    return router
