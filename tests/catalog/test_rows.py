import openpyxl
import pytest

from shunter.catalog.model import Row
from shunter.catalog.rows import RowFile, read_rows, read_texts, resolve_labels, write_rows
from shunter.errors import CatalogError

ROWS = (Row(text="cotação, por favor", scene="quoting"), Row(text="4471", scene="7"), Row(text="hi", scene=None))
CLEAN = 'text,scene\n"cotação, por favor",quoting\n4471,7\nhi,none\nno label,\n'


def saved(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean.csv", CLEAN),
        ("windows.CSV", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("title.csv", "Requests, March\n\n" + CLEAN + ",\n\n"),
        ("joined.csv", CLEAN + "text,scene\n"),
        ("excel.csv", "sep=;\n Text ;SCENE\ncotação, por favor; quoting \n4471;7\n;\nhi;None\nno label; \n"),
        ("tabs.tsv", "id\tscene\ttext\n1\tquoting\tcotação, por favor\n2\t7\t4471\n3\tNONE\thi\n4\t\tno label\n"),
        (
            "lines.jsonl",
            '{"text": "cotação, por favor", "scene": "quoting"}\n\n{"Text": 4471, "scene": 7}\n'
            '{"text": "hi", "scene": null}\n{"text": "no label"}',
        ),
        (
            "array.json",
            '[{"text": "cotação, por favor", "scene": "quoting"}, {"text": "4471", "scene": "7"},\n'
            '{"text": "hi", "scene": "none"}, {"text": "no label", "scene": ""}]',
        ),
    ],
)
def test_files_as_people_save_them_read_like_a_clean_one(tmp_path, name, content):
    assert read_rows(saved(tmp_path, name, content)) == RowFile(ROWS, unlabelled=1)


def test_a_workbook_is_read_from_every_visible_sheet_that_has_the_columns(tmp_path):
    book = openpyxl.Workbook()
    sheets = {
        "Read me": [["Labelled in March"]],
        "First": [
            ["Requests"],
            [],
            [None, "Text", "Scene"],
            [None, "cotação, por favor", "quoting"],
            [None, 4471.0, 7],
        ],
        "Second": [["scene", "text"], ["none", "hi"], ["#N/A", "no label"]],
        "Old": [["text", "scene"], ["hidden", "old"]],
    }
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book["Old"].sheet_state = "hidden"
    book.save(tmp_path / "rows.xlsx")
    assert read_rows(tmp_path / "rows.xlsx") == RowFile(ROWS, unlabelled=1)


def test_a_merged_label_covers_its_rows_and_a_number_keeps_the_zeros_that_it_shows(tmp_path):
    book = openpyxl.Workbook()
    for row in [["text", "scene"], ["one", 7], ["two"]]:
        book.active.append(row)
    book.active["B2"].number_format = "000"
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "rows.xlsx")
    assert [row.scene for row in read_rows(tmp_path / "rows.xlsx").rows] == ["007", "007"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "query,intent\nhi,x\n", "found 'query', 'intent'.*--text-column and --scene-column"),
        ("a.jsonl", '{"text": "hi", "label": "x"}', "found 'text', 'label'"),
        ("a.csv", "text,scene\nfine,x\nhello, world,x\n", r"a\.csv:3: more cells than the header"),
        ("a.csv", 'text,scene\n"open,x\nnext,y\n', r"a\.csv:2: unbalanced quotes"),
        ("a.csv", "text,scene,Scene\nhi,x,y\n", "two columns are named 'scene'"),
        ("a.csv", CLEAN.encode("cp1252"), "not UTF-8"),
        ("a.csv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("a.csv", "", "is empty"),
        ("a.jsonl", '{"text": "hi", "scene": "x"}\n{"text": \n', r"a\.jsonl:2: not valid JSON"),
        ("a.jsonl", '"hi"', r"a\.jsonl:1: expected an object"),
        ("a.jsonl", '{"text": "hi", "scene": ["x", "y"]}', "must be one text"),
        ("a.json", '{\n  "greet": ["hi"]\n}', "on one line, or put the objects in one array"),
        ("a.xlsx", CLEAN, "not a readable workbook"),
        ("a.xls", CLEAN, "save it as one of those"),
    ],
)
def test_a_file_that_cannot_be_read_faithfully_is_refused_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(CatalogError, match=message):
        read_rows(saved(tmp_path, name, content))


def test_a_wrong_path_or_one_column_named_twice_is_called_what_it_is(tmp_path):
    with pytest.raises(CatalogError, match="is a folder"):
        read_rows(tmp_path)
    with pytest.raises(CatalogError, match="does not exist"):
        read_rows(tmp_path / "requests")
    with pytest.raises(CatalogError, match="both name 'text'"):
        read_rows(saved(tmp_path, "a.csv", CLEAN), "text", "Text")


def test_other_column_names_can_be_mapped_and_a_cell_may_hold_a_long_log(tmp_path):
    log = "line\n" * 50_000 + "why"
    path = saved(tmp_path, "a.csv", f'User Query,intent\n"{log}",debug\n,debug\n')
    assert read_rows(path, "user query", "intent") == RowFile((Row(text=log, scene="debug"),), 0, textless=1)


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.txt", "one, two\r\n\r\nthree\u2028four\n", ["one, two", "three\u2028four"]),
        ("a.csv", 'text\none, two\n"three; four"\n', ["one, two", "three; four"]),
        ("a.jsonl", '{"text": "one"}\n{"text": ""}\n{"text": "three"}\n', ["one", "", "three"]),
    ],
)
def test_unlabelled_texts_are_read_in_order(tmp_path, name, content, texts):
    assert read_texts(saved(tmp_path, name, content)) == texts


def test_written_rows_read_back(tmp_path):
    rows = (*ROWS, Row(text="two\nlines", scene="a", source="llm"))
    write_rows(tmp_path / "a.jsonl", rows)
    assert read_rows(tmp_path / "a.jsonl").rows == rows


def test_labels_take_the_catalogues_spelling_or_else_the_commonest(logistics):
    labels = ["Flight Status", "EMAIL.", "NEW", "new", "new", "1 12", "11 2", None]
    resolved = resolve_labels([Row(text="x", scene=label) for label in labels], logistics)
    assert [row.scene for row in resolved] == ["flight_status", "email", "new", "new", "new", "1 12", "11 2", None]
