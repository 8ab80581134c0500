import shutil

import pytest

from shunter.catalog.samples import sample_folder
from shunter.messages import Decision
from shunter.transport.traffic_sample import TrafficSample


@pytest.fixture(scope="session")
def catalog_path(tmp_path_factory):
    """One path for every test's catalogue, so that Chroma embeds its examples once."""
    return tmp_path_factory.mktemp("learning") / "logistics"


@pytest.fixture
def folder(catalog_path, home):
    for leftover in (catalog_path, home / "review"):
        shutil.rmtree(leftover, ignore_errors=True)
    return shutil.copytree(sample_folder("logistics"), catalog_path)


@pytest.fixture
def sample(redis, settings):
    return TrafficSample(redis, settings)


@pytest.fixture
def see(sample):
    """Record texts as a worker would: as fallbacks, or as the LLM's verdicts for `scene`."""

    def record(texts, scene=None):
        fields = {"id": "1", "delivery_id": "1", "queue": "q", "catalog": "v", "scene": scene}
        sample.record(Decision(text=text, layer="llm" if scene else "fallback", **fields) for text in texts)

    return record
