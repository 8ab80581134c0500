"""The topology layer: gives a code request its repository and its topology."""

from collections.abc import Sequence

from shunter.catalog.model import CODE_SCENE, Catalog
from shunter.layers.findings import RequestState, Verdict
from shunter.layers.gate import Gate
from shunter.layers.protocol import Layer, RunOptions
from shunter.layers.questions import asker
from shunter.llm.chat import Chat
from shunter.topology.chooser import TopologyChooser
from shunter.topology.query import request_text

_NAMES_A_REPO = Verdict("exact", CODE_SCENE, detail="the request names a repository")
_NAMES_A_TOPOLOGY = Verdict("exact", CODE_SCENE, detail="the request names a topology")


class TopologyLayer(Layer):
    """Chooses a topology for each request that names a repository or a topology, or whose scene has `kind: code`."""

    name = "topology"
    slow_task = "topology"

    def __init__(self, chooser: TopologyChooser, catalog: Catalog, chat: Chat | None) -> None:
        self.chooser, self._catalog, self._chat = chooser, catalog, chat

    def accepts(self, state: RequestState, gate: Gate) -> bool:
        scene = self._catalog.by_name.get(state.verdict.scene or "")
        if scene is not None and scene.kind == "code":
            return not state.steps
        # A held turn belongs to its holder, whatever it names.
        names_code = state.request.repo is not None or state.request.topology is not None
        return names_code and not (state.steps or state.held)

    def run(self, states: Sequence[RequestState], options: RunOptions) -> None:
        for state in states:
            request = state.request
            ask_llm = asker(self._chat, request, self._catalog.redactor, options.deadline)
            text = request_text(request.text, request.subject)
            state.repo = self._repo_of(state)
            state.topology = self.chooser.choose(text, state.repo, ask_llm, request.topology, request.max_topology)
            if state.verdict.scene is None:
                state.verdict = _NAMES_A_REPO if request.repo else _NAMES_A_TOPOLOGY

    def _repo_of(self, state: RequestState) -> str | None:
        """Return the request's repository, else its scene's, else the catalogue's only one."""
        repos, scene = self._catalog.config.repos, self._catalog.by_name.get(state.verdict.scene or "")
        return state.request.repo or (scene and scene.repo) or (next(iter(repos)) if len(repos) == 1 else None)
