import zipfile

import openpyxl
import pytest

from shunter.catalog.model import Row
from shunter.catalog.rows import RowFile, read_rows, read_unlabelled, resolve_labels
from shunter.errors import CatalogError
from shunter.messages import Request, to_json
from tests.row_files import write_rows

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
        ("joined-excel.csv", CLEAN.replace("\n4471", '\n\ufeff"Text","Scene"\n4471')),
        ("joined-without-newline.csv", CLEAN.replace("\n4471", "\ufefftext,scene\n4471")),
        ("reordered.csv", CLEAN.replace("hi,none\nno label,", "SCENE,TEXT\nnone,hi\n,no label")),
        ("other-separator.csv", CLEAN.replace("hi,none\nno label,", "\ufeffsep=;\ntext;scene\nhi;none\nno label;")),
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
        ("a.csv", 'text,scene\n"where,x\nstop,y\nthe 27",y\nnext,x\n', r"a\.csv:2: a quote on this line joins 3"),
        ("a.tsv", 'text\tscene\tnote\n"where\tx\nthe 27"\ty\tok\n', r"a\.tsv:2: a quote on this line joins 2"),
        ("a.csv", "text,scene,note\nlate,track,\nhi, where is it,track\n", r'a\.csv:3: the label "where is it"'),
        ("a.csv", "text,scene,note\nlate,track,\nhi,where is it,track\n", r'a\.csv:3: the label "where is it"'),
        ("a.csv", "text,scene,meta\nhi,x,{tier: gold}\n", r"a\.csv:2: 'meta' is not valid JSON"),
        ("a.csv", "text,scene,Scene\nhi,x,y\n", "two columns are named 'scene'"),
        ("a.csv", "text,scene\n注文はどこですか,tracking\n".encode("cp932"), "not UTF-8"),
        ("a.csv", "text,scene\nГде мой заказ,tracking\n".encode("cp1251"), "not UTF-8"),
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
        ("a.txt", "call, text, or write\ntext\n", ["call, text, or write", "text"]),
        ("a.txt", "Text\tScene\none, two\ta\n", ["one, two"]),
        ("a.txt", "text,scene\none,a\n", ["one"]),
        ("a.csv", "text\none\ntext\n\ufefftext\ntwo\n", ["one", "text", "two"]),
        ("a.csv", 'text\none, two\n"three; four"\n', ["one, two", "three; four"]),
        ("a.jsonl", '{"text": "one"}\n{"text": ""}\n{"text": "three"}\n', ["one", "", "three"]),
    ],
)
def test_unlabelled_texts_are_read_in_order(tmp_path, name, content, texts):
    assert [row.text for row in read_unlabelled(saved(tmp_path, name, content))] == texts


def test_written_rows_read_back(tmp_path):
    rows = (*ROWS, Row(text="two\nlines", scene="a", source="llm"))
    write_rows(tmp_path / "a.jsonl", rows)
    assert read_rows(tmp_path / "a.jsonl").rows == rows


def test_labels_take_the_catalogues_spelling_or_else_the_commonest(logistics):
    labels = ["Flight Status", "EMAIL.", "NEW", "new", "new", "1 12", "11 2", None]
    resolved = resolve_labels([Row(text="x", scene=label) for label in labels], logistics)
    assert [row.scene for row in resolved] == ["flight_status", "email", "new", "new", "new", "1 12", "11 2", None]


def test_stray_quotes_in_a_tsv_file_are_text_and_a_quoted_cell_is_unquoted(tmp_path):
    content = 'text\tscene\n"where\ta\n"now" please\ta\n"say ""hi"""\ta\nthe 27"\ta\n'
    texts = [row.text for row in read_rows(saved(tmp_path, "a.tsv", content)).rows]
    assert texts == ['"where', '"now" please', 'say "hi"', 'the 27"']


@pytest.mark.parametrize(
    ("name", "content", "warning"),
    [
        ("a.csv", "text,scene,note\nhi, where is my parcel,tracking\n", 'a.csv:2: the text was read as "hi"'),
        ("a.csv", "scene,text,note\ntrack,hi, where is my parcel\n", 'a.csv:2: the text was read as "hi"'),
        ("a.csv", 'text,scene\n"where,x\nthe 27",y\n', "a.csv:2: a quote on this line joins 2"),
        ("a.csv", "text,scene,meta\nhi,x,tier=gold\n", "a.csv:2: 'meta' is not a JSON object"),
        ("a.csv", "text,scene,note\nI paid 1,500,billing\nmy bill,billing,\n", 'a.csv:2: the label "500" looks like'),
        ("a.csv", "text,scene\nhi,x\n\ufeffutterance,intent\nyo,x\n", "a.csv:3: another file starts here"),
        ("a.csv", "text, scene, note\nhi, greet, seen twice\n", None),
        ("a.csv", "text,scene,was\na,x,y\nb,x,x\nc,brand new,x\n", None),
        ("a.csv", 'text,scene\n"Hi,\nit broke, x\nThanks, Ana",x\n', None),
        ("a.tsv", 'text\tscene\n"two\nlines"\tx\n', None),
    ],
)
def test_a_row_that_may_have_been_misread_gets_a_warning_and_others_get_none(tmp_path, caplog, name, content, warning):
    assert read_rows(saved(tmp_path, name, content)).rows
    assert warning in caplog.text if warning else not caplog.text


def test_tabbed_lines_without_a_header_get_a_warning(tmp_path, caplog):
    assert len(read_unlabelled(saved(tmp_path, "a.txt", "ask\tintent\nhi\tgreet\n"))) == 2
    assert "--text-column" in caplog.text


def test_cells_and_merged_ranges_at_the_far_end_of_a_sheet_are_not_expanded(tmp_path):
    book = openpyxl.Workbook()
    for row in [["text", "scene"], ["one", "a"], ["two"]]:
        book.active.append(row)
    book.active["XFD1048576"].number_format = "0.00"
    book.active.merged_cells.ranges.add(openpyxl.worksheet.cell_range.CellRange("B2:XFC1048576"))
    book.save(tmp_path / "rows.xlsx")
    assert read_rows(tmp_path / "rows.xlsx") == RowFile((Row(text="one", scene="a"), Row(text="two", scene="a")), 0)


def test_a_workbook_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("shunter.catalog.workbook.MAX_UNPACKED_BYTES", 1 << 20)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * (2 << 20))
    with pytest.raises(CatalogError, match="unpacks to more than 1 MB"):
        read_rows(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'Conversation,Subject,text,scene,reply,meta\n7,Late,hi,a,Sorry,"{""tier"": ""gold""}"\n,,bye,a,,\n'),
        ("a.csv", "conversation,subject,text,scene,reply,meta.tier\n7,Late,hi,a,Sorry,gold\n,,bye,a,,\n"),
        (
            "a.jsonl",
            '{"conversation": 7, "subject": "Late", "text": "hi", "scene": "a", "reply": "Sorry", '
            '"meta": {"tier": "gold"}}\n\ufeff{"text": "bye", "scene": "a", "subject": null, "meta": {}}',
        ),
    ],
)
def test_optional_columns_reach_the_row_and_its_request_and_are_written_back(tmp_path, name, content):
    full, plain = rows = read_rows(saved(tmp_path, name, content)).rows
    assert full.request("1") == Request("1", "hi", meta={"tier": "gold"}, conversation="7", subject="Late")
    assert (full.reply, plain) == ("Sorry", Row(text="bye", scene="a"))
    write_rows(tmp_path / "again.jsonl", rows)
    assert read_rows(tmp_path / "again.jsonl").rows == rows


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", "subject,reply\nhi,a\n"), ("a.jsonl", '{"subject": "hi", "reply": "a"}')]
)
def test_an_optional_column_that_is_named_as_the_text_or_label_is_only_that(tmp_path, name, content):
    assert read_rows(saved(tmp_path, name, content), "Subject", "reply").rows == (Row(text="hi", scene="a"),)


def test_a_row_without_the_optional_columns_is_serialised_as_the_first_release_did():
    assert to_json(Row(text="hi", scene=None)) == b'{"text":"hi","scene":null,"source":null}'


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
@pytest.mark.parametrize(
    "text", ["preciso de uma cotação", "où est mon colis", "why is there a €1 fee on my statement", "I don’t want it"]
)
def test_the_encodings_that_excel_saves_are_read(tmp_path, encoding, text):
    content = f"text\tscene\r\n{text}\ta\r\n".encode(encoding)
    assert [row.text for row in read_rows(saved(tmp_path, "a.txt", content)).rows] == [text]


@pytest.mark.parametrize("title", ["Summary", "Title", "Short description"])
def test_a_help_desks_name_for_the_subject_is_read_as_the_subject(tmp_path, caplog, title):
    path = saved(tmp_path, "a.csv", f"{title},Team,Description\nCannot sign in,login,See below\nLate parcel,post,\n")
    rows = read_rows(path, "Description", "Team").rows
    assert [(row.subject, row.text) for row in rows] == [("Cannot sign in", "See below"), ("Late parcel", "")]
    assert "is read as the subject" in caplog.text
    assert [row.full_text for row in read_rows(path, title, "Team").rows] == ["Cannot sign in", "Late parcel"]
