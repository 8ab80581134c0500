"""The steps that each topology takes, before they have budgets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from shunter.catalog.presets import Preset, Presets
from shunter.messages import Step, Topology, TopologyName

LADDER: tuple[TopologyName, ...] = ("FASTPATH", "SUBAGENT", "MULTIAGENT", "DEEPRESEARCH")
# These two bound the size of a plan. Further groups are merged, and `original_text` always has the whole request.
MAX_GROUPS = 8
MAX_QUOTED = 2000


@dataclass(frozen=True, slots=True)
class StepDraft:
    step: Step
    preset: Preset


def draft_topology(
    text: str, scene: str | None, topology: Topology, presets: Presets, after: tuple[str, ...] = ()
) -> list[StepDraft]:
    """The steps of `topology`. The first ones follow `after`, the step that escalated."""

    def step(name: str, preset: Preset, after: tuple[str, ...], files: tuple[str, ...] = topology.files) -> StepDraft:
        return StepDraft(Step(name, scene, text, after, files=files), preset)

    match topology.name:
        case "FASTPATH":
            return [step("fastpath", presets.fastpath, after)]
        case "SUBAGENT":
            return [step("subagent", presets.subagent, after)]
        case "MULTIAGENT":
            drafts: list[StepDraft] = []
            for number, files in enumerate(_groups(topology), 1):
                before = (drafts[-1].step.id,) if drafts and topology.shape == "pipeline" else after
                drafts.append(step(f"group-{number}", presets.group, before, files))
            drafts.append(step("review", presets.review, tuple(draft.step.id for draft in drafts)))
        case "DEEPRESEARCH":
            drafts = [
                step("explore", presets.explore, after),
                step("read", presets.read, ("explore",)),
                step("synthesise", presets.synthesise, ("read",)),
            ]
    return [_briefed(draft) for draft in drafts]


def _groups(topology: Topology) -> Sequence[tuple[str, ...]]:
    groups = topology.groups or (topology.files,)
    size = -(-len(groups) // MAX_GROUPS)
    return [tuple(chain(*groups[start : start + size])) for start in range(0, len(groups), size)]


def _briefed(draft: StepDraft) -> StepDraft:
    """An agent that reads only `text` must do its step, not the whole request once for every step."""
    step = draft.step
    request = step.text if len(step.text) <= MAX_QUOTED else step.text[:MAX_QUOTED] + "…"
    files = f"\nFiles: {', '.join(step.files)}" if step.files else ""
    return replace(draft, step=replace(step, text=f"{draft.preset.instructions}\nRequest: {request}{files}"))
