"""The batch API beside semantic-router's, in requests per CPU second on one thread."""

import json
import os
import subprocess
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.rival import rival_python
from shunter.router import Router

# semantic-router gets a sample, since it is slow and its cost per request hardly varies.
RIVAL_ROWS = 1000
WARM_UP = "is everything loaded?"


def ours_per_second(bundle, texts):
    router = Router(bundle)
    router.route(WARM_UP)
    with threadpool_limits(1):
        started = time.process_time()
        router.route_many(texts)
        return len(texts) / (time.process_time() - started)


def rival_per_second(catalog, texts):
    scenes = {scene.name: scene.examples for scene in catalog.scenes}
    job = {"encoder": catalog.config.encoder, "scenes": scenes, "texts": texts[:RIVAL_ROWS], "warm_up": WARM_UP}
    command = [rival_python(), "-P", Path(__file__).with_name("in_process_rival.py")]
    env = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    return float(subprocess.check_output(command, input=json.dumps(job), env=env, text=True).split()[-1])
