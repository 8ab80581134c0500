"""The parts of a bundle with which a student answers."""

import numpy as np
from scipy.special import expit, logit

from shunter.bundle.parts import Parts, pack_arrays, unpack_arrays
from shunter.encoders.student import read_record
from shunter.layers.fuzzy.matcher import FULL, INT8_LANDMARKS, STUDENT, STUDENT_RANGE
from shunter.layers.gate import CLOSE_CALL
from shunter.training.estimate import LOOSEST_CUTOFF
from shunter.training.fit import FittedFuzzy


def with_student(fitted: FittedFuzzy, student: bytes) -> dict[str, bytes]:
    """Return the fuzzy layer's parts, with a student and the range around the cut-off in which it is unsure."""
    low = logit(fitted.cutoff) - CLOSE_CALL
    # Most wrong routes are just above a loose cut-off, and held-out examples show too few of them.
    high = logit(max(fitted.cutoff, LOOSEST_CUTOFF)) + read_record(student).doubt
    unsure = pack_arrays(unsure=expit([low, high]))
    return with_int8_landmarks(fitted.parts) | {STUDENT: student, STUDENT_RANGE: unsure}


def with_int8_landmarks(parts: Parts) -> dict[str, bytes]:
    """Return the parts, with the graph that multiplies features by the landmarks of their full head."""
    from shunter.encoders.quantize import product_graph

    landmarks = unpack_arrays(parts[FULL])["landmarks"]
    return {**parts, INT8_LANDMARKS: product_graph(landmarks.T.astype(np.float32))}
