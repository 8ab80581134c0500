import pytest

from shunter.text import clean, fold, is_blank, printable


@pytest.mark.parametrize("typed", ["ميخواهم كتابها را ببينم", "می خواهم کتاب ها را ببینم", "میخواهم کتابها را ببینم"])
def test_persian_reads_the_same_however_it_is_typed(typed):
    assert clean(typed) == clean("می\u200cخواهم کتاب\u200cها را ببینم")


def test_folding_drops_case_accents_and_extra_space():
    assert fold("  CAFE\u0301\n com  AÇÚCAR") == "cafe com acucar"


def test_folding_keeps_marks_that_make_another_letter():
    assert fold("がく") != fold("かく")


def test_printable_text_cannot_steer_a_terminal():
    assert printable("a\x1b[2J\nb\u202ec", width=8) == "a\ufffd[2J b…"


def test_a_text_is_blank_only_if_every_slice_of_it_is():
    assert is_blank(" \u200b\n" * 5000)
    assert not is_blank(" " * 5000 + "a" + "\u0301" * 60_000 + "\u0323" * 60_000)
