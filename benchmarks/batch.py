"""The in-process batch API beside semantic-router's, in requests per CPU second on one thread."""

import argparse
import json
import os
import random
import subprocess
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.data import catalog_of, read_split
from benchmarks.rival import rival_python
from shunter.compile.build import compile_catalog
from shunter.encoders.runtime import open_encoder
from shunter.router import Router
from shunter.settings import Settings

# The slower contenders get a sample, since their cost per request hardly varies.
SAMPLE = 1500
WARM_UP = "is everything loaded?"


def per_second(work, texts):
    work([WARM_UP])
    started = time.process_time()
    work(texts)
    return len(texts) / (time.process_time() - started)


def rival_per_second(catalog, texts):
    """Its whole router's rate, and its encoder's."""
    scenes = {scene.name: scene.examples for scene in catalog.scenes}
    job = {"encoder": catalog.config.encoder, "scenes": scenes, "texts": texts, "warm_up": WARM_UP}
    command = [rival_python(), "-P", Path(__file__).with_name("batch_rival.py")]
    env = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    return map(float, subprocess.check_output(command, input=json.dumps(job), env=env, text=True).split()[-2:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    texts = list(dict.fromkeys(row.text for row in read_split(data, "clinc150", "test")))
    random.Random(0).shuffle(texts)
    print(f"{'clinc150':10}{'semantic-router':>17}{'Shunter':>9}{'ratio':>7}{'its encoder':>13}{'ours':>7}")
    for split in ("train10", "train"):
        catalog = catalog_of(read_split(data, "clinc150", split), f"clinc150-{split}")
        bundle = compile_catalog(catalog, Settings())
        with threadpool_limits(1):
            ours = per_second(Router(bundle).route_many, texts)
            encoder = per_second(open_encoder(bundle.parts).encode, texts[:SAMPLE])
        theirs, their_encoder = rival_per_second(catalog, texts[:SAMPLE])
        print(f"{split:10}{theirs:17.0f}{ours:9.0f}{ours / theirs:7.1f}{their_encoder:13.0f}{encoder:7.0f}", flush=True)


if __name__ == "__main__":
    main()
