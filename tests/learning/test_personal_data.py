import pytest

from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.catalog.rows import read_rows
from shunter.origin import origin_of
from tests.row_files import write_rows

TEXT, MASKED = "send the invoice for March to ann@example.com", "send the invoice for March to [email]"


@pytest.fixture
def redacting(folder):
    with (folder / "catalog.yaml").open("a") as config:
        config.write("redact: [email]\n")
    return folder


def test_a_verdict_sampled_before_redact_was_set_is_learned_masked_with_its_origin(redacting, see, sample, cli):
    see([TEXT], "finance")
    assert cli("learn", "--catalog", redacting).code == 0
    assert load_catalog(redacting).learned == (Row(text=MASKED, scene="finance", source="llm", origin=origin_of("1")),)
    assert sample.read() == []


@pytest.mark.parametrize(("command", "saved"), [("learn", "learned.jsonl"), ("calibrate", "traffic.jsonl")])
def test_a_file_of_labels_is_saved_masked(redacting, cli, tmp_path, command, saved):
    write_rows(tmp_path / "labels.jsonl", [Row(text=TEXT, scene="finance"), Row(text="sing a song", scene=None)])
    done = cli(command, tmp_path / "labels.jsonl", "--catalog", redacting)
    assert done.code == 0, done.err
    assert [row.text for row in read_rows(redacting / saved).rows] == [MASKED, "sing a song"]
