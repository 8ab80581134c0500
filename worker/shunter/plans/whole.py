"""What the reading of an undivided message says about dividing it."""

from dataclasses import dataclass

from shunter.verdicts import Match, Reading, Verdict

# A sure reading whose runner-up has this share may be of two requests. On the val splits of clinc150 and mixsnips,
# about three quarters of joined messages reach it, and a fifth of the single ones that have several clauses.
TORN = 0.02
# From this share on, even a statement may be the second request. Chosen on joined rows of mixsnips train.
DIVIDED = 0.05
# An unrelated request lowers the odds of a message's scene, and a detail does not. On clinc150 train and val, the odds
# keep this share for 60% of the details that would otherwise be steps, and for 5% of unrelated requests.
KEPT_ODDS = 0.5


@dataclass(frozen=True, slots=True)
class Whole:
    reading: Reading
    verdict: Verdict

    @property
    def divided(self) -> bool:
        """Whether no scene owns it, or a second one claims a good share of it."""
        runners_up = self.reading.match.candidates[1:2]
        return self.verdict.scene is None or any(other.confidence >= DIVIDED for other in runners_up)

    @property
    def sure(self) -> bool:
        """Whether it reads as one scene, with no sign of another."""
        runners_up = self.reading.match.candidates[1:2]
        return self.verdict.layer == "fuzzy" and all(other.confidence < TORN for other in runners_up)

    def agrees_with(self, part: Match) -> bool:
        """Whether it is about as sure of a part's scene as that part is alone."""
        whole = self.reading.match
        if not (whole.confidence and part.confidence) or whole.candidates[0].scene != part.candidates[0].scene:
            return False
        return whole.confidence * (1 - part.confidence) >= KEPT_ODDS * part.confidence * (1 - whole.confidence)
