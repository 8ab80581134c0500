"""A layer such as a user would write."""

from shunter.layers.findings import Verdict
from shunter.layers.protocol import Layer


class VipLayer(Layer):
    """Sends what the fuzzy layer is unsure about to finance, if a VIP asks."""

    name = "vip"

    def __init__(self, catalog):
        self._scene = catalog.by_name["finance"].name

    def run(self, states, options):
        for state in states:
            if state.request.meta.get("tier") == "vip":
                state.verdict = Verdict(self.name, self._scene, detail=f"{len(state.fuzzy.candidates)} candidates")
