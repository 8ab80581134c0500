import json
from collections import Counter

from deploy.grafana.dashboard import OUTPUT, render


def test_the_committed_dashboard_is_what_the_script_writes():
    assert OUTPUT.read_text() == render(), "run `python -m deploy.grafana.dashboard`"


def test_panels_have_their_own_ids_and_fill_the_grid_without_overlap():
    panels = json.loads(render())["panels"]
    cells = Counter(
        (box["x"] + across, box["y"] + down)
        for box in (panel["gridPos"] for panel in panels)
        for across in range(box["w"])
        for down in range(box["h"])
    )
    height = max(y for _, y in cells) + 1
    assert cells == Counter((x, y) for x in range(24) for y in range(height))
    assert len({panel["id"] for panel in panels}) == len(panels)
