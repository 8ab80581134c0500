"""The interactive prompt of `shunter review`."""

import sys
from collections.abc import Sequence
from contextlib import suppress

from shunter.catalog.labels import label_key
from shunter.catalog.model import Catalog
from shunter.catalog.rows import scene_of
from shunter.cli.console import note, out, warn
from shunter.cli.learn_output import new_scenes
from shunter.compile.saved_calibration import lapse_warning
from shunter.errors import CatalogError
from shunter.labels.key import key_of
from shunter.labels.label import Label
from shunter.labels.provenance import EXAMPLE
from shunter.learning.clusters import Cluster, accept_as_examples
from shunter.learning.revision import Revision
from shunter.settings import Settings
from shunter.text import counted, printable, suggest

# What fits on a small screen with the heading and the question.
MEMBERS_SHOWN = 10
_QUESTION = "a [SCENE] accept, n NAME new scene, r reject, l list all, Enter skip, q quit > "


def list_clusters(clusters: Sequence[Cluster]) -> None:
    for number, cluster in enumerate(clusters, 1):
        show(cluster, number, len(clusters))


def print_accepted(revisions: Sequence[Revision], settings: Settings) -> None:
    added = sum(len({key_of(label) for label in revision.examples}) for revision in revisions)
    for revision in revisions:
        for sentence in (*new_scenes(revision), *revision.notes):
            note(sentence)
    out.print(f"\nAdded {counted(added, 'example')}." + " `shunter publish` serves them." * bool(added))
    lapse = added and lapse_warning(revisions[-1].catalog, settings)
    if lapse:
        warn(lapse)


def show(cluster: Cluster, number: int, total: int, limit: int | None = MEMBERS_SHOWN) -> None:
    nearest = f"nearest scene {cluster.nearest} ({cluster.similarity})" if cluster.nearest else "no scene nearby"
    out.print(f"\nCluster {number} of {total}: {counted(cluster.size, 'request')}, {nearest}", style="bold")
    for member in cluster.members[:limit]:
        hint = f"  ({member.label.source}: {printable(member.suggested, 60)})" if member.suggested else ""
        out.print(f"{member.count:5}×  {printable(member.text, limit and 100)}{hint}", soft_wrap=True)
    if hidden := len(cluster.members) - len(cluster.members[:limit]):
        out.print(f"        and {hidden} more")


class ClusterPrompt:
    """Asks what to do with each cluster. Each answer is saved at once, so stopping loses nothing."""

    def __init__(self, catalog: Catalog, settings: Settings) -> None:
        self._catalog = catalog
        self._settings = settings
        self._saved: list[Revision] = []

    def ask(self, clusters: Sequence[Cluster]) -> list[Revision]:
        """Return what the answers changed."""
        with suppress(KeyboardInterrupt):
            for number, cluster in enumerate(clusters, 1):
                show(cluster, number, len(clusters))
                while (answer := _next_answer()) not in ("", "s"):
                    if answer == "q":
                        return self._saved
                    if answer == "l":
                        show(cluster, number, len(clusters), limit=None)
                    elif self._apply(cluster, answer):
                        break
        return self._saved

    def _apply(self, cluster: Cluster, answer: str) -> bool:
        try:
            chosen = {"scene": _chosen_scene(self._catalog, cluster, answer), "subject": None}
            labels = [
                Label.of(member.label.row(), EXAMPLE, text=member.text, key=key_of(member.label), **chosen)
                for member in cluster.members
            ]
            revision = accept_as_examples(self._catalog.folder, labels, self._settings)
        except CatalogError as error:
            warn(printable(str(error)))
            return False
        self._saved.append(revision)
        self._catalog = revision.catalog
        return True


def _next_answer() -> str:
    """Read one answer. The end of piped input means skip, so `shunter review < /dev/null` shows every cluster."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().strip()
    try:
        return input(_QUESTION).strip()
    except EOFError:
        return "q"


def _chosen_scene(catalog: Catalog, cluster: Cluster, answer: str) -> str | None:
    match answer.split(maxsplit=1):
        case ["r"]:
            return None
        case ["a"] if cluster.nearest:
            return cluster.nearest
        case ["a", name] if label_key(name) in map(label_key, catalog.by_name):
            return name
        case ["a", name]:
            raise CatalogError(f"there is no scene {name!r} (n makes one); {suggest(name, catalog.by_name)}")
        case ["n", name]:
            return scene_of(name)
    raise CatalogError("answer with a letter and, for a scene, its name: `a quoting` or `n customs`")
