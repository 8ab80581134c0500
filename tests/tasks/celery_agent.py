"""An agent that knows only Celery. It writes down what it is called with."""

import json
import os

from celery import Celery
from redis import Redis

app = Celery(broker=os.environ.get("AGENT_BROKER") or os.environ["SHUNTER_REDIS_URL"])
app.conf.broker_transport_options = json.loads(os.environ.get("AGENT_TRANSPORT_OPTIONS", "{}"))


@app.task(name="agent.handle")
def handle(*args, **kwargs):
    Redis.from_url(os.environ["SHUNTER_REDIS_URL"]).rpush("handled", json.dumps([args, kwargs]))
