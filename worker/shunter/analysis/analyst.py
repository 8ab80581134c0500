"""LLM analysis: one call that analyses a request and picks among its candidate scenes."""

import hashlib
from importlib.resources import files

import orjson

from shunter.analysis.answer import answer_schema, chosen_scenes, read_analysis
from shunter.analysis.chat import Chat
from shunter.analysis.score import SceneScorer
from shunter.catalog.model import Catalog
from shunter.messages import Candidate
from shunter.verdicts import Opinion, Reading

PROMPT = files(__package__).joinpath("prompt.txt").read_text(encoding="utf-8")
# With five candidates, these keep a call near 600 tokens for requests of ordinary length.
EXAMPLES_SHOWN = 3
EXAMPLE_CHARACTERS = 300


class Analyst:
    def __init__(self, catalog: Catalog, chat: Chat) -> None:
        self._catalog = catalog
        self._chat = chat
        self._scorer = SceneScorer(catalog)
        setup = orjson.dumps([chat.model, PROMPT, answer_schema([]), EXAMPLES_SHOWN, EXAMPLE_CHARACTERS])
        self.fingerprint = hashlib.sha256(setup).hexdigest()[:12]

    def ask(self, reading: Reading, deadline: float) -> Opinion:
        """Raises LlmFailure unless the LLM names an offered scene, or none, by `deadline`."""
        candidates = reading.match.candidates
        offered = [candidate.scene for candidate in candidates]
        if not offered:
            return Opinion(None, reading.analysis)
        # As a JSON string, the request cannot close its own quotes and pose as part of the prompt.
        question = {"candidates": list(map(self._describe, candidates)), "request": reading.text}
        answer = self._chat.ask(
            PROMPT,
            orjson.dumps(question).decode(),
            answer_schema(offered),
            deadline,
            lambda answer: chosen_scenes(answer, offered) is not None,
        )
        analysis = read_analysis(answer, reading.analysis)
        chosen = chosen_scenes(answer, offered) or []
        if len(chosen) > 1:
            return Opinion(self._scorer.owner(analysis, among=chosen).scene, analysis, tied=True)
        return Opinion(chosen[0] if chosen else None, analysis)

    def _describe(self, candidate: Candidate) -> dict[str, object]:
        scene = self._catalog.by_name[candidate.scene]
        examples = list(dict.fromkeys(filter(None, (candidate.nearest, *scene.examples[:EXAMPLES_SHOWN]))))
        shown = [example[:EXAMPLE_CHARACTERS] for example in examples[:EXAMPLES_SHOWN]]
        return {"scene": scene.name, "description": scene.description, "examples": shown}
