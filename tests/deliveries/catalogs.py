"""A compiled catalogue with other destinations, without compiling it again."""

import json

from shunter.bundle.parts import Bundle
from shunter.router import CATALOG, Router


def with_destinations(bundle, **scenes):
    catalog = json.loads(bundle.parts[CATALOG])
    for scene in catalog["scenes"]:
        scene |= scenes.get(scene["name"], {})
    return Bundle.of({**bundle.parts, CATALOG: json.dumps(catalog).encode()})


def delivering(bundle, **scenes):
    return Router(with_destinations(bundle, **scenes))
