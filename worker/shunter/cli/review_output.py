"""The output of `shunter review`."""

from collections.abc import Sequence

from shunter.cli.console import note, out, warn
from shunter.cli.learn_output import new_scenes
from shunter.compile.saved_calibration import lapse_warning
from shunter.labels.key import key_of
from shunter.learning.revision import Revision
from shunter.review.clusters import Cluster
from shunter.settings import Settings
from shunter.text import counted, printable

# What fits on a small screen with the heading.
_MEMBERS_SHOWN = 10


def list_clusters(clusters: Sequence[Cluster]) -> None:
    for number, cluster in enumerate(clusters, 1):
        nearest = f"nearest scene {cluster.nearest} ({cluster.similarity})" if cluster.nearest else "no scene nearby"
        out.print(f"\nCluster {number} of {len(clusters)}: {counted(cluster.size, 'request')}, {nearest}", style="bold")
        for member in cluster.members[:_MEMBERS_SHOWN]:
            hint = f"  ({member.label.source}: {printable(member.suggested, 60)})" if member.suggested else ""
            out.print(f"{member.count:5}×  {printable(member.text, 100)}{hint}", soft_wrap=True)
        if len(cluster.members) > _MEMBERS_SHOWN:
            out.print(f"        and {len(cluster.members) - _MEMBERS_SHOWN} more")
    note("\nAccept or reject them under Missing scenes in `shunter review --web`, or in a sheet from --export.")


def print_accepted(revision: Revision, settings: Settings) -> None:
    added = len({key_of(label) for label in revision.examples})
    for sentence in (*new_scenes(revision), *revision.notes):
        note(sentence)
    out.print(f"\nAdded {counted(added, 'example')}." + " `shunter publish` serves them." * bool(added))
    lapse = added and lapse_warning(revision.catalog, settings)
    if lapse:
        warn(lapse)
