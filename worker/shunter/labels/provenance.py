"""What a label may be used for.

That follows from its provenance, the `source` of a row: who answered, and how the request came to be asked. It does
not depend on whether the answer was given on the page, in a sheet or in a file.
"""

from dataclasses import dataclass

# A person wrote or accepted the request as an example of a scene, or as a reject.
EXAMPLE = "example"
# A person labelled a decision from the workers' uniform sample.
AUDIT = "audit"
# The same, for a turn that means nothing without its conversation, which the sample does not have whole.
AUDITED_FOLLOW_UP = "audited_follow_up"
# A person labelled ordinary traffic. An audited request is learned as this, since a learned row cannot certify.
TRAFFIC = "traffic"
# A person labelled a request that was picked as useful.
PICKED = "picked"
# A person labelled a turn that goes on with its conversation's topic. It means nothing alone.
FOLLOW_UP = "follow_up"
# A person labelled a request that the router was unsure of.
REVIEWED = "reviewed"
# A producer or an agent named the right scene.
CORRECTION = "correction"
# The request's sender chose between two scenes. They do not know the catalogue, so it counts as the LLM's choice does.
CLARIFIED = "clarified"
# The LLM chose the scene.
LLM = "llm"

# Requests that have no answer: one that fell back, one that a person skipped, one in a sheet of picks that has not
# come back, and one from the traffic that those were picked from.
FALLBACK = "fallback"
SKIPPED = "skipped"
OFFERED = "offered"
UNPICKED = "unpicked"


@dataclass(frozen=True, slots=True)
class Uses:
    """What a label may do.

    Args:
        teaches: It trains the fuzzy layer.
        sets_gate: It counts as labelled traffic, on which the cut-off is chosen.
        certifies: It counts in the audit, which measures the live error.
        quoted: It matches exactly, and decisions and prompts may show it.
        on_trial: It is learned only if that does not make routing worse.
        by_person: It replaces an earlier label of its request. Any other label gives way to a person's.
    """

    teaches: bool = False
    sets_gate: bool = False
    certifies: bool = False
    quoted: bool = False
    on_trial: bool = False
    by_person: bool = False

    @property
    def is_answer(self) -> bool:
        return self.teaches or self.sets_gate or self.certifies


_USES = {
    EXAMPLE: Uses(teaches=True, quoted=True, by_person=True),
    AUDIT: Uses(teaches=True, sets_gate=True, certifies=True, by_person=True),
    AUDITED_FOLLOW_UP: Uses(certifies=True, by_person=True),
    TRAFFIC: Uses(teaches=True, sets_gate=True, by_person=True),
    PICKED: Uses(teaches=True, sets_gate=True, by_person=True),
    FOLLOW_UP: Uses(sets_gate=True, by_person=True),
    REVIEWED: Uses(teaches=True, by_person=True),
    CORRECTION: Uses(teaches=True, on_trial=True, by_person=True),
    CLARIFIED: Uses(teaches=True, on_trial=True),
    LLM: Uses(teaches=True, on_trial=True),
    FALLBACK: Uses(),
    SKIPPED: Uses(),
    OFFERED: Uses(),
    UNPICKED: Uses(),
}


def uses(source: str | None) -> Uses:
    """Return what a label with this `source` may do. A row that someone typed into learned.jsonl only teaches."""
    return _USES.get(source or REVIEWED, _USES[REVIEWED])
