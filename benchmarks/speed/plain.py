"""The plain design, as a baseline: one Celery task a request, sentence-transformers, and one Chroma query."""

import json
import os

import chromadb
from celery import Celery
from redis import Redis
from sentence_transformers import SentenceTransformer

from shunter.catalog.model import DEFAULT_ENCODER

THRESHOLD, MARGIN = 0.55, 0.1

app = Celery(broker=os.environ["PLAIN_REDIS_URL"])
redis = Redis.from_url(os.environ["PLAIN_REDIS_URL"])
model = SentenceTransformer(DEFAULT_ENCODER, device="cpu")
store = chromadb.PersistentClient(os.environ["PLAIN_STORE"], chromadb.Settings(anonymized_telemetry=False))
examples = store.get_collection("examples")


@app.task(name="route", ignore_result=True)
def route(request_id, text):
    vector = model.encode([text], normalize_embeddings=True, show_progress_bar=False)
    found = examples.query(vector, n_results=10, include=["metadatas", "distances"])
    closest = {}
    for example, distance in zip(found["metadatas"][0], found["distances"][0], strict=True):
        closest.setdefault(example["scene"], 1 - distance)
    best, runner_up, *_ = [*closest.values(), 0]
    scene = next(iter(closest)) if best >= THRESHOLD and best - runner_up >= MARGIN else "general"
    redis.lpush(f"agents.{scene}", json.dumps({"id": request_id, "text": text, "scene": scene, "confidence": best}))
