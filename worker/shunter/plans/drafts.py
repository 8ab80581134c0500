"""The steps of each topology, before they are given budgets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from shunter.catalog.presets import Preset, Presets
from shunter.messages import Step, Topology, TopologyName

# The topologies from smallest to largest. An escalation moves one up, and a plan that is over budget one down.
LADDER: tuple[TopologyName, ...] = ("FASTPATH", "SUBAGENT", "MULTIAGENT", "DEEPRESEARCH")
# These two bound the size of a plan. Further groups are merged, and `original_text` always has the whole request.
MAX_GROUPS = 8
MAX_QUOTED = 2000
# Research changes nothing, so after an escalation to DEEPRESEARCH these steps make the change and review it.
CHANGE_AFTER_RESEARCH = ("implement", "review-2")
# The id of the only step of a plan that has no topology and no parts.
WHOLE_REQUEST = "request"
REVIEWS = ("review", "review-2")

# What a contract adds when its files are only search candidates: for any step that edits, and for the first group.
_CANDIDATES = (
    "The listed files are search candidates: change only those that need it, which may be none. "
    "If you escalate, name the files that you found."
)
_UNLISTED = "Also make any part of the change that lies outside all of the topology's files."
_TOPOLOGY_OF_STEP: dict[str, TopologyName] = {"fastpath": "FASTPATH", "subagent": "SUBAGENT", "review": "MULTIAGENT"}


@dataclass(frozen=True, slots=True)
class StepDraft:
    """A step that has no contract yet, and the preset that its contract will come from."""

    step: Step
    preset: Preset


def draft_topology(
    text: str, scene: str | None, topology: Topology, presets: Presets, after: tuple[str, ...] = ()
) -> list[StepDraft]:
    """Return the steps of `topology`. In an escalation, `after` names the step that the first ones depend on."""

    def step(name: str, preset: Preset, after: tuple[str, ...], files: tuple[str, ...] = topology.files) -> StepDraft:
        return StepDraft(Step(name, scene, text, after, files=files), preset)

    match topology.name:
        case "FASTPATH":
            return [_with_caveat(step("fastpath", presets.fastpath, after), topology)]
        case "SUBAGENT":
            return [_with_caveat(step("subagent", presets.subagent, after), topology)]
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
            if after:
                implement, review = CHANGE_AFTER_RESEARCH
                drafts += [
                    step(implement, presets.implement, ("synthesise",)),
                    step(review, presets.review, (implement,)),
                ]
    return [_with_caveat(_with_instructions(draft), topology) for draft in drafts]


def larger_topologies(topology: Topology) -> tuple[TopologyName, ...]:
    """Return the topologies that this one may escalate to, smallest first."""
    return LADDER[LADDER.index(topology.name) + 1 : LADDER.index(topology.ceiling or LADDER[-1]) + 1]


def topology_of(step_id: str) -> TopologyName | None:
    """Return the topology that a step belongs to, if it is one that a plan can escalate from."""
    return "MULTIAGENT" if step_id.startswith("group-") else _TOPOLOGY_OF_STEP.get(step_id)


def preset_of(step_id: str, presets: Presets) -> Preset:
    """Return the preset that a step was made from."""
    preset: Preset = getattr(presets, step_id.partition("-")[0], presets.request)
    return preset


def _groups(topology: Topology) -> Sequence[tuple[str, ...]]:
    """Return the topology's groups of files, merged so that there are at most MAX_GROUPS."""
    groups = topology.groups or (topology.files,)
    size = -(-len(groups) // MAX_GROUPS)
    return [tuple(chain(*groups[start : start + size])) for start in range(0, len(groups), size)]


def _with_caveat(draft: StepDraft, topology: Topology) -> StepDraft:
    """Add to the contract of a step that edits that its files are only search candidates, if they are."""
    if topology.settled or not draft.step.files or draft.step.id in REVIEWS or topology.name == "DEEPRESEARCH":
        return draft
    sentences = [draft.preset.instructions, _CANDIDATES, *[_UNLISTED] * (draft.step.id == "group-1")]
    return replace(draft, preset=draft.preset.model_copy(update={"instructions": " ".join(sentences)}))


def _with_instructions(draft: StepDraft) -> StepDraft:
    """Put the step's instructions and files into its `text`.

    Otherwise an agent that reads only `text` would carry out the whole request once for every step.
    """
    step = draft.step
    request = step.text if len(step.text) <= MAX_QUOTED else step.text[:MAX_QUOTED] + "…"
    files = f"\nFiles: {', '.join(step.files)}" if step.files else ""
    return replace(draft, step=replace(step, text=f"{draft.preset.instructions}\nRequest: {request}{files}"))
