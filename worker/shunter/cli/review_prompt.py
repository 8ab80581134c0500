"""The interactive prompt of `shunter review`."""

import sys
from collections.abc import Sequence
from contextlib import suppress

from shunter.catalog.labels import OUT_OF_SCOPE, label_key
from shunter.catalog.model import Row
from shunter.catalog.rows import scene_of
from shunter.cli.console import out, warn
from shunter.errors import CatalogError
from shunter.learning.clusters import Cluster
from shunter.learning.review import Review
from shunter.text import counted, printable, suggest

# What fits on a small screen with the heading and the question.
MEMBERS_SHOWN = 10
_QUESTION = "a [SCENE] accept, n NAME new scene, r reject, l list all, Enter skip, q quit > "


def list_clusters(clusters: Sequence[Cluster]) -> None:
    for number, cluster in enumerate(clusters, 1):
        show(cluster, number, len(clusters))


def print_result(review: Review) -> None:
    out.print(f"\nAdded {counted(review.added, 'example')}." + " `shunter publish` serves them." * bool(review.added))
    if lapse := review.lapse_warning():
        warn(lapse)


def show(cluster: Cluster, number: int, total: int, limit: int | None = MEMBERS_SHOWN) -> None:
    nearest = f"nearest scene {cluster.nearest} ({cluster.similarity})" if cluster.nearest else "no scene nearby"
    out.print(f"\nCluster {number} of {total}: {counted(cluster.size, 'request')}, {nearest}", style="bold")
    for member in cluster.members[:limit]:
        label = member.label
        hint = f"  ({label.source}: {printable(label.scene or OUT_OF_SCOPE, 60)})" if label else ""
        out.print(f"{member.count:5}×  {printable(member.text, limit and 100)}{hint}", soft_wrap=True)
    if hidden := len(cluster.members) - len(cluster.members[:limit]):
        out.print(f"        and {hidden} more")


def ask_for_labels(review: Review, clusters: Sequence[Cluster]) -> None:
    """Ask what to do with each cluster. Each answer is saved at once, so stopping loses nothing."""
    with suppress(KeyboardInterrupt):
        for number, cluster in enumerate(clusters, 1):
            show(cluster, number, len(clusters))
            while (answer := _next_answer()) not in ("", "s"):
                if answer == "q":
                    return
                if answer == "l":
                    show(cluster, number, len(clusters), limit=None)
                elif _apply_answer(review, cluster, answer):
                    break


def _next_answer() -> str:
    """Read one answer. The end of piped input means skip, so `shunter review < /dev/null` shows every cluster."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().strip()
    try:
        return input(_QUESTION).strip()
    except EOFError:
        return "q"


def _apply_answer(review: Review, cluster: Cluster, answer: str) -> bool:
    try:
        scene = _chosen_scene(review, cluster, answer)
        review.apply([Row(text=member.text, scene=scene) for member in cluster.members])
    except CatalogError as error:
        warn(printable(str(error)))
        return False
    return True


def _chosen_scene(review: Review, cluster: Cluster, answer: str) -> str | None:
    match answer.split(maxsplit=1):
        case ["r"]:
            return None
        case ["a"] if cluster.nearest:
            return cluster.nearest
        case ["a", name] if label_key(name) in map(label_key, review.catalog.by_name):
            return name
        case ["a", name]:
            raise CatalogError(f"there is no scene {name!r} (n makes one); {suggest(name, review.catalog.by_name)}")
        case ["n", name]:
            return scene_of(name)
    raise CatalogError("answer with a letter and, for a scene, its name: `a quoting` or `n customs`")
