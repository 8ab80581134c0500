"""The routes behind the Label tab, and behind Learn and Publish."""

from typing import Annotated

from fastapi import APIRouter, Body, Header, Response

from shunter.messages import to_json
from shunter.review.labelling.session import Reply
from shunter.review.labelling.workspace import Workspace

# A random id that the browser keeps. It tells people apart, and is no proof of who they are.
Reviewer = Annotated[str, Header(alias="X-Reviewer", min_length=1, max_length=64)]
Field = Annotated[str, Body(embed=True)]


def labelling_routes(workspace: Workspace) -> APIRouter:
    """Return the routes of the Label tab."""
    router = APIRouter()

    @router.get("/overview")
    def overview() -> Response:
        return as_json(workspace.overview())

    @router.post("/next")
    def next_task(reviewer: Reviewer) -> Response:
        task = workspace.next_task(reviewer)
        if task is None:
            return as_json(None)
        # Whether it was drawn for the audit, and what the router chose, stay on the server.
        request = task.request
        shown = {"id": task.id, "text": request.text, "subject": request.subject, "meta": request.meta}
        return as_json(shown | {"earlier": task.earlier, "likely": task.likely})

    @router.post("/answer")
    def answer(reviewer: Reviewer, reply: Reply) -> Response:
        return as_json({"saved": workspace.answer(reviewer, reply)})

    @router.post("/undo")
    def undo(reviewer: Reviewer) -> None:
        workspace.undo(reviewer)

    return router


def router_routes(workspace: Workspace) -> APIRouter:
    """Return the routes of Learn and Publish."""
    router = APIRouter()

    @router.post("/learn/preview")
    def preview_learning() -> Response:
        return as_json(workspace.preview_learning())

    @router.post("/learn")
    def learn(id: Field) -> None:
        workspace.learn(id)

    @router.post("/publish/preview")
    def preview_publishing() -> Response:
        return as_json(workspace.preview_publishing())

    @router.post("/publish")
    def publish(id: Field) -> Response:
        return as_json(workspace.publish(id))

    return router


def as_json(value: object) -> Response:
    """Return a response with any dataclass or plain value as its body."""
    return Response(to_json(value), media_type="application/json")
