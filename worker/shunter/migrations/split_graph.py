"""The encoder in a bundle of release 0.2, whose graph is stored in two halves."""

from collections.abc import Callable, Mapping
from typing import Any

FIRST_HALF = "encoder/first_half.onnx"
_SECOND_HALF = "encoder/second_half.onnx"


class JoinedHalves:
    """Runs both halves as one ONNX Runtime session would run the whole graph."""

    def __init__(self, parts: Mapping[str, bytes], open_session: Callable[[bytes], Any]) -> None:
        self._first = open_session(parts[FIRST_HALF])
        self._second = open_session(parts[_SECOND_HALF])

    def run(self, outputs: None, inputs: Mapping[str, Any]) -> Any:
        states = self._first.run(None, inputs)[0]
        return self._second.run(outputs, {"states": states, "mask": inputs["mask"]})
