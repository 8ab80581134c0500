"""Reading takes work in proportion to a request's size. Work is counted, not timed."""

import cProfile

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from shunter.reading import markup, message, mime
from shunter.reading.message import plain_text, read_message, whole_text

MAIL = "MIME-Version: 1.0\n"
STARTS = [
    *("", "<div>", "Hi,\n\nhelp\n\n", f"{MAIL}Subject: ", f'{MAIL}Content-Type: text/plain; a="', MAIL),
    f"{MAIL}Content-Type: multipart/mixed; boundary=b\n\n",
]
PIECES = [
    *(";", "=?utf-8?q?a ", "=?utf-8?q?a?= ", "<b>", "</i>", "<!--", "<at>", "&gt;", "\n", "> ", "--\n", "--b\n", "a "),
    *("Content-Type: message/rfc822\n\n", "From: a@b.example\n", "Thanks,\n", "Ana Silva\n\n", "P.S. a\n", ", "),
    *("1/1/2026 9:00\n", "To: a\n"),
]


def calls_to_read(text):
    with cProfile.Profile() as profile:
        read_message(text)
    return sum(entry.callcount for entry in profile.getstats())


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(st.sampled_from(STARTS), st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join))
@example(STARTS[3], "=?utf-8?q?a ")
@example(STARTS[4], ";")
def test_four_times_the_text_takes_about_four_times_the_calls(start, piece):
    read_message(start + piece * 30)  # This fills the caches of patterns and phrases.
    message._parse.cache_clear()
    small, large = (calls_to_read(start + piece * repeats) for repeats in (40, 160))
    assert large <= 5 * small + 500


def spy(monkeypatch, owner, name, measure):
    """Return the list that gets `measure` of the arguments of each call of a function."""
    measures = []
    function = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: measures.append(measure(*args)) or function(*args))
    return measures


@pytest.mark.parametrize("word", ["=?utf-8?q?a ", "=?utf-8?q?a?= "])
def test_the_quadratic_decoder_of_headers_gets_only_the_start_of_one(monkeypatch, word):
    lengths = spy(monkeypatch, mime, "decode_header", len)
    assert read_message(f"{MAIL}Subject: =?utf-8?q?late?= {word * 18_000}\n\nwhere is it").body == "where is it"
    assert 0 < sum(lengths) <= 4096


def test_the_html_parser_never_has_many_elements_to_search(monkeypatch):
    depths = spy(monkeypatch, markup._TextWriter, "_mark", lambda writer, *_: len(writer.open_elements))
    assert read_message("<b>" * 5000 + "help</b>").text == "help"
    assert max(depths) < 1000


def test_a_mail_is_parsed_once_for_routing_masking_and_sampling(monkeypatch):
    parsed = spy(monkeypatch, message, "parse_mail", len)
    mail = f"{MAIL}Subject: Parsed once\n\nwhere is my parcel"
    assert read_message(mail).body == plain_text(mail)[0]
    assert whole_text(mail) == "Parsed once\n\nwhere is my parcel"
    assert len(parsed) == 1
