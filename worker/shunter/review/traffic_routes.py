"""The routes behind the tabs Live traffic and History."""

from fastapi import APIRouter, Request, Response

from shunter.learning.audit import Audit
from shunter.origin import meta_hashes
from shunter.review.api import as_json
from shunter.review.deployment import SHOWN, Deployment
from shunter.transport.history import History
from shunter.transport.history_query import HistoryQuery, parse_time

_PLAIN_FILTERS = ("id", "conversation", "scene", "queue", "layer", "reason", "status", "text")


def routes(deployment: Deployment, audit: Audit) -> APIRouter:
    """Return the routes that show where requests went, in sum and one by one."""
    router = APIRouter()
    history = History(deployment.redis, deployment.keys)

    @router.get("/traffic")
    def traffic() -> Response:
        report = audit.report()
        return as_json(
            {
                "total": audit.sample.total(),
                "scenes": list(audit.sample.traffic().items()),
                "audit": report,
                "audited": audit.report(report.bundle).scenes,
            }
        )

    @router.get("/history")
    def search(request: Request) -> Response:
        given = {name: value.strip() for name, value in request.query_params.items() if value.strip()}
        query = HistoryQuery(
            **{name: given.get(name) for name in _PLAIN_FILTERS},
            meta=meta_hashes([given["meta"]] if "meta" in given else []),
            since=parse_time(given["since"]) if "since" in given else None,
            until=parse_time(given["until"]) if "until" in given else None,
            catalogs=(deployment.keys.catalog,),
        )
        records = history.search(query, SHOWN)
        more = sum(map(query.matches, records)) >= SHOWN
        return as_json({"records": records, "more": more, "oldest": history.oldest_time()})

    return router
