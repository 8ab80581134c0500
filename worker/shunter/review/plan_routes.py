"""The routes behind the Plans tab."""

import time
from typing import Annotated

from fastapi import APIRouter, Body, Response

from shunter.messages import Limits
from shunter.review.api import Field, as_json
from shunter.review.deployment import SHOWN, Deployment


def routes(deployment: Deployment) -> APIRouter:
    """Return the routes that list, cancel and approve plans."""
    router = APIRouter(prefix="/plans")

    @router.get("")
    def list_plans() -> Response:
        plans = deployment.plans()
        return as_json(
            {
                "plans": plans,
                "more": len(plans) == SHOWN,
                "failed": list(deployment.failed_plans().items()),
                "workers": deployment.has_workers(),
                # Ages are counted from the server's time, since the browser's clock may be wrong.
                "now": time.time(),
            }
        )

    @router.post("/cancel")
    def cancel(id: Field) -> None:
        deployment.cancel(id)

    @router.post("/approve")
    def approve(id: Field, budget: Annotated[Limits, Body()]) -> Response:
        deployment.approve(id, budget)
        return as_json({"workers": deployment.has_workers()})

    return router
