"""semantic-router's side of in_process.py, run in its own environment: JSON rows in, requests per CPU second out."""

import json
import sys
import time

from semantic_router import IndexedRouter, Route
from semantic_router.encoders import LocalEncoder

job = json.load(sys.stdin)
# The fastest of its three local encoders, ahead of FastEmbedEncoder and HuggingFaceEncoder.
encoder = LocalEncoder(name=job["encoder"], device="cpu")
router = IndexedRouter(encoder, routes=[Route(name=name, utterances=texts) for name, texts in job["scenes"].items()])
router(job["warm_up"])
started = time.process_time()
# `evaluate` is its only public call that takes a batch, and so encodes it at once.
router.evaluate(job["texts"], [None] * len(job["texts"]))
print(len(job["texts"]) / (time.process_time() - started))
