import pytest

from shunter.layers.split.clauses import MAX_CHARACTERS, MAX_PIECES, may_split, pieces


def cut(text):
    return [(piece.link, piece.text) if piece.link else piece.text for piece in pieces(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("quote Oslo and check CX880", ["quote Oslo", "check CX880"]),
        ("quote Oslo, and after that email Bob", ["quote Oslo,", ("then", "email Bob")]),
        ("quote Oslo then email Bob", ["quote Oslo", ("then", "email Bob")]),
        ("Quote Oslo. Email it to Bob afterwards.", ["Quote Oslo.", ("then", "Email it to Bob afterwards.")]),
        ("Quote Oslo; could you also call Bob?", ["Quote Oslo;", ("also", "could you also call Bob?")]),
        ("email Bob but first quote Oslo", ["email Bob", ("first", "quote Oslo")]),
        ("1) quote Oslo 2) call Bob", ["quote Oslo", "call Bob"]),
        ("1. quote Oslo\n2. call Bob", ["quote Oslo", "call Bob"]),
        ("• quote Oslo\r\n• call Bob", ["quote Oslo", "call Bob"]),
        ("cote Santos e em seguida envie a fatura", ["cote Santos", ("then", "envie a fatura")]),
        ("cote Santos, ALEM DISSO envie a fatura", ["cote Santos,", ("also", "envie a fatura")]),
        ("قیمت را بگو و ایمیل را بفرست", ["قیمت را بگو", "ایمیل را بفرست"]),
        ("قيمت را اعلام كن و سپس ايميل بزن", ["قيمت را اعلام كن", ("then", "ايميل بزن")]),
    ],
)
def test_sentences_items_and_connectives_divide_a_message(text, expected):
    assert cut(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "salt and pepper prices",
        "send the new quote and the packing list to Bob",
        "can my daughter also have a card",
        "could you then send it to Bob",
        "if the flight has landed, then email the consignee",
        "ship 1,200.50 kg to Mr. J. Smith in St. Louis",
        "a nossa fatura de março é quanto em euros",
        "preço de sal e pimenta",
        "قیمت نمک و فلفل را بگو",
        "We would like to know what it costs to move forty pallets of red\nbricks from Porto to Oslo",
    ],
)
def test_one_request_is_not_cut(text):
    assert len(cut(text)) == 1


def test_the_cut_before_a_bare_noun_phrase_is_weak():
    _, second = pieces("air freight price to Tokyo and payment reminder for ACME Ltd")
    assert (second.boundary, second.text) == ("weak", "payment reminder for ACME Ltd")


def test_a_pair_of_nouns_does_not_hide_the_cut_after_it():
    text = "quote sea freight to Trinidad and Tobago and then email Bob"
    assert cut(text) == ["quote sea freight to Trinidad and Tobago", ("then", "email Bob")]


@pytest.mark.parametrize(
    "text",
    [
        "Hi Ana,\n\nI hope you are well.\nREQUEST\n\nBest regards,\nTom Baker\nFinance | Northwind\nPlease recycle.",
        "Hello team, REQUEST Thanks, Tom",
        "Thanks for the quick reply!\nREQUEST",
        "Bom dia, tudo bem?\nREQUEST\nAtenciosamente,\nRita Costa\nDepartamento financeiro",
        "سلام\nREQUEST\nبا تشکر\nواحد مالی شرکت",
    ],
)
def test_greetings_and_signatures_are_left_out(text):
    assert cut(text.replace("REQUEST", "Has the plane landed?")) == ["Has the plane landed?"]


@pytest.mark.parametrize(
    "ending", ["Thanks.\nPlease call Bob", "Thanks,\nTom\nP.S. Please call Bob", "Thanks for that and please call Bob"]
)
def test_a_request_after_thanks_is_kept(ending):
    assert pieces(f"Quote Oslo.\n{ending}")[-1].text.endswith("lease call Bob")


def test_pasted_code_is_not_a_piece():
    assert len(cut("Why does this fail?\nrate = fetch(lane)\nemail.send(rate)")) == 1


def test_a_message_past_the_limits_stays_whole():
    assert cut("Quote Oslo. " * (MAX_PIECES + 1)) == []
    assert not may_split("Quote Oslo. " + "x" * MAX_CHARACTERS)


def test_a_long_statement_after_a_request_is_a_piece_with_a_weak_boundary():
    _, second = pieces("quote sea freight to Oslo and my invoice from March is still unpaid")
    assert (second.boundary, second.text) == ("weak", "my invoice from March is still unpaid")
