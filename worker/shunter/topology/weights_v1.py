"""Read weights of format 1, which older bundles and selector.json files hold. It keyed size features by sentences."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, cast

from pydantic import AfterValidator, Field

from shunter.messages import from_json
from shunter.topology.weights import Column, Triple, Weights, default_weights

_NAMES = {
    "it reads as a cosmetic edit": "cosmetic",
    "it reads as a small oversight": "oversight",
    "it reads as a fix": "fix",
    "it reads as a new feature": "feature",
    "it reads as a restructuring": "restructuring",
    "it reads as a removal": "removal",
    "it reads as a sweep": "sweep",
    "it lists several things": "list",
    "it speaks in the plural": "plural",
    "it says little about what to change": "few_words",
    "it names the code to change": "names_code",
    "its first line points to one file": "one_file",
    "it names code in several files": "named_files",
    "it names a directory": "named_directory",
    "the best matches stand out": "focus",
    "many files match about as well": "n_f",
    "the matching files depend on each other": "d_dep",
}


@dataclass(frozen=True, slots=True)
class _WeightsV1:
    fitted_on: str
    clues: dict[str, float]
    bias: Triple
    signs: dict[str, Column]
    format: Literal[1]


def _migrate(stored: Weights | _WeightsV1) -> Weights:
    if isinstance(stored, Weights):
        return stored
    sizes = {_NAMES.get(sentence, sentence): column for sentence, column in stored.signs.items()}
    # A name below the title counted half as much as one in it.
    ranking = stored.clues | {f"body_{name}": stored.clues.get(name, 0) / 2 for name in ("defines", "uses")}
    return Weights(stored.fitted_on, ranking, stored.bias, sizes, default_weights().reach_error)


# Weights of either format. Validation turns them into Weights.
StoredWeights = Annotated[Weights | _WeightsV1, Field(discriminator="format"), AfterValidator(_migrate)]


def read_weights(data: bytes) -> Weights:
    """Return the weights in a bundle's part, of either format."""
    return cast(Weights, from_json(cast(Any, StoredWeights), data, "weights"))
