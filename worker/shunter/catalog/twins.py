"""Twin scenes: those that take the same kind of request, and differ in their conditions on `meta`.

No text can tell twins apart, so the fuzzy layer is fitted on each group as one scene and `meta` picks the member.
"""

from shunter.catalog.model import Catalog, Scene
from shunter.text import fold


def twin_groups(catalog: Catalog) -> list[list[Scene]]:
    """Return the groups of scenes that share most examples, keywords and patterns, and of which one has a condition.

    A group's first scene stands for it in the fuzzy layer.
    """
    conditional = [scene for scene in catalog.scenes if scene.is_conditional]
    if not conditional:
        return []
    matchers = {
        scene.name: set(map(fold, (*scene.examples, *scene.keywords, *scene.patterns))) for scene in catalog.scenes
    }
    groups = []
    for scene in conditional:
        if (own := matchers.pop(scene.name, None)) is None:
            continue
        twins = [name for name, theirs in matchers.items() if 2 * len(own & theirs) > max(len(own), len(theirs))]
        for name in twins:
            del matchers[name]
        if twins:
            groups.append([scene, *(catalog.by_name[name] for name in twins)])
    return groups


def with_twins_merged(catalog: Catalog) -> Catalog:
    """Return the catalogue in which each group's first scene has the examples and learned rows of all its twins."""
    if not (groups := twin_groups(catalog)):
        return catalog
    first_of = {twin.name: group[0].name for group in groups for twin in group[1:]}
    examples = {
        group[0].name: tuple(dict.fromkeys(text for twin in group for text in twin.examples)) for group in groups
    }
    scenes = [scene for scene in catalog.scenes if scene.name not in first_of]
    return Catalog(
        folder=catalog.folder,
        config=catalog.config,
        scenes=tuple(
            scene.model_copy(update={"examples": examples.get(scene.name, scene.examples)}) for scene in scenes
        ),
        rejects=catalog.rejects,
        generated_rejects=catalog.generated_rejects,
        learned=tuple(
            row.model_copy(update={"scene": first_of.get(row.scene or "", row.scene)}) for row in catalog.learned
        ),
    )
