"""Keeps `shunter.routing.gate`, the released home of the type of `Router.gate`, importable."""

import sys

from shunter.layers import gate

__path__: list[str] = []
sys.modules[f"{__name__}.gate"] = gate
