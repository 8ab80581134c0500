"""A student: a small network that was trained to give the encoder's vectors for one catalogue's traffic.

It is stored in the catalogue as student.npz, and in a bundle as the same bytes.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from shunter.bundle.parts import pack_arrays, unpack_arrays
from shunter.encoders.exported_encoder import EncoderSpec, encode_in_batches
from shunter.encoders.onnx_encoder import graph_inputs, open_session
from shunter.encoders.protocol import Vectors
from shunter.errors import CatalogError, InvalidMessage
from shunter.messages import from_json, to_json
from shunter.text import printable

log = logging.getLogger(__name__)

FORMAT = 2
STUDENT_FILE = "student.npz"
_TRAIN_AGAIN = "delete it, and run `shunter tune --student` again"
# A student leaves a text to the encoder if more than this share of its tokens were rare in what it learned from.
_UNFAMILIAR_SHARE = 0.3


@dataclass(frozen=True)
class Vocabulary:
    """The encoder's ids of the tokens that a student can read, and of those that were common in its texts."""

    known: tuple[int, ...]
    familiar: tuple[int, ...]


@dataclass(frozen=True)
class StudentRecord:
    """What is known of a student besides its weights.

    Attributes:
        format: The version of student.npz.
        spec: How to run it. Its `id` is that of the encoder which it learned from.
        vocabulary: The tokens that it knows.
        doubt: To route, its confidence must be at least this far above the gate's cut-off, in log-odds.
        trained_on: The requests that it learned from, such as "2,000 requests from the workers' sample".
        trained_at: When it was trained, in ISO 8601.
    """

    format: int
    spec: EncoderSpec
    vocabulary: Vocabulary
    doubt: float
    trained_on: str
    trained_at: str


class Student:
    """Runs the bytes of a student.npz. Threads may share it."""

    def __init__(self, data: bytes) -> None:
        self.record = read_record(data)
        self._session = open_session(unpack_arrays(data)["graph"].tobytes(), threads=1)
        self._own_ids = {token: own for own, token in enumerate(self.record.vocabulary.known)}
        self._familiar = frozenset(self.record.vocabulary.familiar)

    def encode(self, tokens: Sequence[list[int]]) -> tuple[list[int], Vectors]:
        """Return the positions of the texts that are like those it learned from, and a vector for each of them."""
        familiar = [row for row, ids in enumerate(tokens) if self.is_familiar(ids)]
        texts = [[self._own_ids[token] for token in tokens[row]] for row in familiar]

        def run(rows: list[int], length: int) -> Vectors:
            vectors: Vectors = self._session.run(None, graph_inputs([texts[row] for row in rows], length))[0]
            return vectors

        return familiar, encode_in_batches(texts, self.record.spec, run)

    def is_familiar(self, ids: list[int]) -> bool:
        """Return whether it can read all of a text's tokens, and has often seen most of them."""
        rare = [token for token in ids if token not in self._familiar]
        return len(rare) <= _UNFAMILIAR_SHARE * len(ids) and all(token in self._own_ids for token in rare)


def pack_student(record: StudentRecord, graph: bytes) -> bytes:
    return pack_arrays(record=np.frombuffer(to_json(record), np.uint8), graph=np.frombuffer(graph, np.uint8))


def read_record(data: bytes) -> StudentRecord:
    return from_json(StudentRecord, unpack_arrays(data)["record"].tobytes())


def saved_record(folder: Path) -> StudentRecord | None:
    """Return the record of the catalogue's student, or None if it has none. Raises CatalogError if it is damaged."""
    path = folder / STUDENT_FILE
    if not path.exists():
        return None
    try:
        stored = unpack_arrays(path.read_bytes())["record"].tobytes()
        version = from_json(dict, stored)["format"]
        if version != FORMAT:
            raise CatalogError(f"{path} is of another version of Shunter; {_TRAIN_AGAIN}")
        return from_json(StudentRecord, stored)
    except (OSError, EOFError, ValueError, KeyError, BadZipFile, InvalidMessage):
        raise CatalogError(f"{path} is damaged; {_TRAIN_AGAIN}") from None


def saved_student(folder: Path, encoder_id: str) -> bytes | None:
    """Return the catalogue's student, or None if it has none that learned from this encoder."""
    record = saved_record(folder)
    path = folder / STUDENT_FILE
    if record and record.spec.id != encoder_id:
        log.warning(printable(f"ignoring {path}, which is of another encoder; run `shunter tune --student` again"))
        return None
    return path.read_bytes() if record else None
