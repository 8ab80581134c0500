"""Prints the CPU seconds that routing one ticket takes. It uses only what every release offers."""

import json
import sys
import time
from pathlib import Path

from shunter import load_router

if __name__ == "__main__":
    router, texts = load_router(sys.argv[1]), json.loads(Path(sys.argv[2]).read_text(encoding="utf-8"))
    router.route("a first request, which loads what is loaded lazily")
    started = time.process_time()
    for text in texts:
        router.route(text)
    print((time.process_time() - started) / len(texts))
