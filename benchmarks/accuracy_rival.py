"""Runs in semantic-router's environment: its best route and score for each text, under each of its aggregations."""

import asyncio
import json
import sys

import numpy as np
from semantic_router import IndexedRouter, Route
from semantic_router.encoders import DenseEncoder
from semantic_router.index import LocalIndex

job = json.load(sys.stdin)
vectors = dict(zip(job["embedded"], np.load(job["vectors"]), strict=True))
searches = {}


class SameEncoder(DenseEncoder):
    """The very vectors that Shunter got."""

    def __call__(self, docs):
        return [vectors[text] for text in docs]


class SearchOnce(LocalIndex):
    """The aggregations differ only in what they make of a search."""

    def query(self, vector, **options):
        key = vector.tobytes()
        if key not in searches:
            searches[key] = super().query(vector, **options)
        return searches[key]


async def answers(aggregation):
    routes = [Route(name=name, utterances=examples) for name, examples in job["scenes"].items()]
    router = IndexedRouter(SameEncoder(name="same"), routes, SearchOnce(), aggregation=aggregation)
    choices = [await router.acall(text) for text in job["texts"]]
    return [(choice.name, choice.confidence) for choice in choices]


print(json.dumps([asyncio.run(answers(aggregation)) for aggregation in ("mean", "max", "sum")]))
