"""The routes behind the Plans tab."""

import time

from fastapi import APIRouter, Response

from shunter.client import Client
from shunter.plans.plan_summary import summarise
from shunter.review.api import Field, as_json

_PLANS_SHOWN = 100


def routes(client: Client) -> APIRouter:
    """Return the routes that list, cancel and approve plans."""
    router = APIRouter(prefix="/plans")

    @router.get("")
    def list_plans() -> Response:
        runs = client.plans(_PLANS_SHOWN + 1)
        shown = list(map(summarise, runs[:_PLANS_SHOWN]))
        # Ages are counted from the server's time, since the browser's clock may be wrong.
        return as_json({"plans": shown, "more": len(runs) > len(shown), "now": time.time()})

    @router.post("/cancel")
    def cancel(id: Field) -> None:
        client.cancel(id)

    @router.post("/approve")
    def approve(id: Field) -> None:
        client.approve(id)

    return router
