import pytest

from shunter.catalog.model import SelectorConfig
from shunter.errors import CatalogError
from shunter.topology.training.changes import Change, from_file
from tests.checkouts import write_files

EXPECTED = [Change("fix it", ("a.py",), "FASTPATH"), Change("add it", ("a.py", "b/[id].py"), "SUBAGENT")]


def read(tmp_path, name, content):
    return from_file(write_files(tmp_path, {name: content}) / name, SelectorConfig())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "rows.jsonl",
            '{"text": "fix it", "files": ["a.py", "tests/test_a.py"], "lines": 3}\n'
            '{"text": "add it", "files": ["a.py", "b/[id].py"], "topology": "SUBAGENT", "commit": "1"}',
        ),
        ("rows.csv", '\ufeffText,Files,Lines\r\nfix it,./a.py,3\r\nadd it,"a.py; b\\[id].py",\r\nno files,,\r\n'),
        ("rows.tsv", "text\tfiles\ttopology\nfix it\t['a.py']\tfastpath\nadd it\ta.py,b/[id].py\t\n"),
    ],
)
def test_changes_are_read_as_people_save_them(tmp_path, name, content):
    assert read(tmp_path, name, content) == EXPECTED


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('{"text": "a", "scene": "b"}', "no column `files`"),
        ('{"text": "a", "files": 3}', r"rows.jsonl:1: `files` must be a list"),
        ('{"text": "a", "files": ["a.py"]}', "needs `lines` or `topology`"),
        ('{"text": "a", "files": ["a.py"], "lines": -1}', "whole number"),
        ('{"text": "a", "files": ["a.py"], "topology": "huge"}', "one of FASTPATH"),
    ],
)
def test_a_bad_row_is_refused_with_its_cause(tmp_path, row, cause):
    with pytest.raises(CatalogError, match=cause):
        read(tmp_path, "rows.jsonl", row)
