"""Finding the JSON answer in an LLM's reply, among thinking, prose and code fences."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from shunter.errors import LlmFailure

Answer = dict[str, Any]
Check = Callable[[Answer], bool]

# Some chat templates open the tag in the prompt, so the reply only closes it. A reply cut off never closes it.
# gpt-oss, served without its parser, writes an analysis channel and then a final one.
_TAG = "(?:think|thinking|thought|reasoning)"
_OPEN = rf"\s*(?:[<\[]{_TAG}[>\]]|<\|channel\|>analysis)"
_CLOSE = rf"(?:[<\[]/{_TAG}[>\]]|<\|channel\|>final<\|message\|>)"
_THINKING = re.compile(rf"\A(?:.*?{_CLOSE})?(?:{_OPEN}.*?(?:{_CLOSE}|\Z))*", re.DOTALL | re.IGNORECASE)
_LEADING_OBJECT = re.compile(r"\s*(?:```\w*\s*)?\{")
_OBJECT_START = re.compile(r'\{\s*"')
_DECODER = json.JSONDecoder(strict=False)


def find_answer(reply: str, usable: Check) -> Answer:
    """Return the first usable object after the model's thinking, whatever fences or prose surround it."""
    text = _THINKING.sub("", reply)
    if not text.strip():
        raise LlmFailure("invalid", "the LLM's reply is empty")
    objects = list(_objects(text))
    for answer in objects:
        if usable(answer):
            return answer
    problem = "does not give one of the answers offered" if objects else "holds no complete JSON object"
    raise LlmFailure("invalid", f"the LLM's reply {problem}")


def find_leading_answer(reply: str, usable: Check) -> Answer:
    """Return the object that opens a reply which was cut off. A later one may be a draft in its thinking."""
    text = _THINKING.sub("", reply)
    answer = next(_objects(text), None) if _LEADING_OBJECT.match(text) else None
    if answer is None or not usable(answer):
        raise LlmFailure("invalid", "the LLM's reply was cut off at its length limit; raise SHUNTER_LLM_MAX_TOKENS")
    return answer


def _objects(text: str) -> Iterator[Answer]:
    position = 0
    while start := _OBJECT_START.search(text, position):
        try:
            answer, position = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            # Objects nested in a broken one are fragments, not answers.
            position = max(error.pos, start.end())
        except (RecursionError, ValueError):
            return
        else:
            yield answer
