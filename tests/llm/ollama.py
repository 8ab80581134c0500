"""A script for `ScriptedLlm` that behaves as Ollama is documented to on its defaults."""

import json
import select
import threading
import time

from tests.scripted_llm import Response

THINKING_TOKENS = 5000


class Ollama:
    """It serves one call at a time, thinks unless told not to, and gives up loading when the caller hangs up."""

    def __init__(self, answer, load_seconds=0, answer_seconds=0):
        self.answer = answer
        self.load_seconds = load_seconds
        self.answer_seconds = answer_seconds
        self.loaded = False
        self.aborted_loads = 0
        self._slot = threading.Lock()

    def __call__(self, call):
        with self._slot:
            if not self.loaded and select.select([call.socket], [], [], self.load_seconds)[0]:
                self.aborted_loads += 1
                return Response("client connection closed before server finished loading", status=499)
            self.loaded = True
            time.sleep(self.answer_seconds)
        thinks = call.body.get("reasoning_effort") != "none"
        if thinks and call.body["max_tokens"] < THINKING_TOKENS:
            choice = {"message": {"content": "", "reasoning": "Okay, let me see"}, "finish_reason": "length"}
            return Response(body=json.dumps({"choices": [choice], "system_fingerprint": "fp_ollama"}))
        return self.answer
