"""An encoder plugin that stands for a hosted service. It is down while the file named by ACME_OUTAGE exists."""

import os
from pathlib import Path

from shunter.catalog.model import Catalog
from shunter.encoders.prepare import prepare_encoder
from shunter.settings import Settings


class HostedEncoder:
    dimension = 384

    def __init__(self):
        self.id = os.environ.get("ACME_VERSION", "acme-1")
        self._model = prepare_encoder(Catalog(), Settings())

    def encode(self, texts):
        if Path(os.environ["ACME_OUTAGE"]).exists():
            raise ConnectionError(f"no answer for {texts}")
        return (3 * self._model.encode(texts)).tolist()
