import cProfile

import pytest

from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Catalog, Config, Row
from shunter.catalog.redaction import Redactor
from shunter.catalog.writer import add_rows
from shunter.errors import CatalogError
from shunter.layers.context.conversation import Turn, shortened
from shunter.messages import from_json, to_json
from shunter.origin import meta_values, origin_of
from shunter.personal_data import find_cards

redact = Redactor(Config(redact=["card", "email", "phone", {"name": "account", "pattern": r"ACC-\d{6}"}]).redact)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("pay with 4111111111111111.", "pay with [card]."),
        ("4111 1111 1111 1111 12/28 123", "[card] [card]"),
        ("charge my order 4242 4242 4242 4242 exp 12/28 cvv 123", "charge my order [card] exp [card] cvv [card]"),
        ("Order number:\n4111111111111111", "Order number:\n[card]"),
        ("4111111111111111|12|2028|123 for $250", "[card]|[card] for $250"),
        ("CVC2: 1234\nExpiry date: Dec 2028\n378282246310005", "CVC2: [card]\nExpiry date: [card]\n[card]"),
        ("4111111111111111, Ann Lee, 3/29 987, order 7720", "[card], Ann Lee, [card] [card], order 7720"),
        ("4111111111111111 valid until 12/28 cid 1234", "[card] valid until [card] cid [card]"),
        ("código 123, cartão 4111111111111111, 250 euros", "código [card], cartão [card], 250 euros"),
        ("the security code is 123", "the security code is [card]"),
        ("my card expires 0429", "my card expires [card]"),
        ("card number 1234567890123456 or 4111 1111 1111 1112", "card number [card] or [card]"),
        ("order 1234567890123456 cvv123", "order [card] cvv[card]"),
        ("cancel my order 415-555-0132", "cancel my order [phone]"),
        ("you can get me on 9876543210", "you can get me on [phone]"),
        ("2 5555-5555-5555-4444, 3782 822463 10005", "2 [card], [card]"),
        ("4242\u00a04242\u00a04242\n4242", "[card]"),
        ("۴۱۱۱ ۱۱۱۱ ۱۱۱۱ ۱۱۱۱", "[card]"),
        ("the card for this order is 4111111111111111", "the card for this order is [card]"),
        ("I'm <Ann.O'Neil+shop@mail.example.co.uk>.", "I'm <[email]>."),
        ("请联系li@example.cn谢谢", "请联系[email]谢谢"),
        ("josé@correo.example.es or ?to=ann%40example.com", "[email] or ?to=[email]"),
        ("+44 (0)20 7946 0958 or +14155550132", "[phone] or [phone]"),
        ("(415) 555-0132, 415.555.0132 or 1-800-555-0199.", "[phone], [phone] or [phone]."),
        ("07700 900123 / 06 12 34 56 78", "[phone] / [phone]"),
        ("call me on 4155550132", "call me on [phone]"),
        ("close acc-123456", "close [account]"),
        ("4111/1111/1111/1111 or 4111_1111_1111_1111 or 41 11 11 11 11 11 11 11", "[card] or [card] or [card]"),
        ("4 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 or 4111    1111    1111    1111", "[card] or [card]"),
        ("4111\u200b1111\u30001111&nbsp;1111", "[card]"),
        ("> 4111 1111 \r\n> 1111 1111", "> [card]"),
        ("My order\n\n4111 1111 1111 1111 was declined", "My order\n\n[card] was declined"),
        ("just in case: 4111111111111111", "just in case: [card]"),
        ("about my order. 415-555-0132", "about my order. [phone]"),
        ("for reference 07700 900123", "for reference [phone]"),
        ("ann [at] example [dot] com, ann(at)example.com, ann&#64;example.com", "[email], [email], [email]"),
        ("jose\u0301@example.com, o\u2019n@example.xn--p1ai, ann\uff20example\uff0ecom", "[email], [email], [email]"),
        ("राम@उदाहरण.भारत", "[email]"),
        ("415 - 555 - 0132 or (415)  555-0132 or 030 / 1234 5678", "[phone] or [phone] or [phone]"),
        ("+44 - 20 - 7946 - 0958 or +44 20\n7946 0958 or +1 415\u202c-555-0132", "[phone] or [phone] or [phone]"),
        ("Tel.0207 946 0958 or 415-555-0132x12 or (0)20 7946 0958", "Tel.[phone] or [phone]x12 or [phone]"),
        ("4111,1111,1111,1111 or ?cc=4111+1111+1111+1111", "[card] or ?cc=[card]"),
        ("卡号4111111111111111到期12/28安全码123谢谢", "卡号[card]到期[card]安全码[card]谢谢"),
        ("kartım 9792020000000001", "kartım [card]"),
        ("meu zap é 11 91234-5678, ou 912 345 678", "meu zap é [phone], ou [phone]"),
        ("电话13812345678, wa.me/447700900123", "电话[phone], wa.me/[phone]"),
        ("the order never came, I'm on 612 34 56 78", "the order never came, I'm on [phone]"),
        ("telefonnummer 22123456", "telefonnummer [phone]"),
        ("ann at example dot com or ann at gmail.com", "[email] or [email]"),
        ("ann @ example.com, ann {at} example.com or ann@gmail,com", "[email], [email] or [email]"),
        ("contact number 4155550132 or 4155550133", "contact number [phone] or [phone]"),
        ("4111, 1111, 1111, 1111 or 4242|4242|4242|4242 or 4111%201111%201111%201111", "[card] or [card] or [card]"),
        ("visa4111111111111111exp1228", "visa[card]exp[card]"),
        ("4242424242424242 vence 12.28, good till Dec 28", "[card] vence [card], good till [card]"),
        ("737 is the cvv", "[card] is the cvv"),
        ("C.V.V. 123, código de seguridad 456", "C.V.V. [card], código de seguridad [card]"),
        ("5552671 is my number, or phone4155552671", "[phone] is my number, or phone[phone]"),
        ("ann@gmail, ann@ example.com or ann@example .com", "[email], [email] or [email]"),
        ("ANN AT EXAMPLE DOT COM", "[email]"),
    ],
)
def test_personal_data_is_masked_as_people_write_it_and_only_once(text, masked):
    assert redact(text) == redact(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "order 4111111111111112",
        "where is 1234 5678 9012 3452?",
        "my card was charged for order 4111 1111 1111 1112 on 12/28, error 402",
        "ref. 0123456789, customer id 4155550132, at 1767225600 the voucher expired on 12/28",
        "1 2 3 4 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1",
        "112-1234567-1234567, ORD-0123456789 and order #0123456789",
        "parcel 9400111899223197428490 and 4155550132",
        "call me on 2026-03-01 or 01.03.2026 10:30",
        "$1,234,567.89 for 10 000 000 units from 192.168.100.200",
        "look at example.com for AWB 160-12345675, worth 250 000 000",
        "sizes 4001, 4002, 4003, 4004",
        "npm i left-pad@1.3.0, says @ann",
    ],
)
def test_order_numbers_dates_and_amounts_stay(text):
    assert redact(text) == text


def test_a_long_run_of_digits_is_one_match():
    assert list(find_cards("4242 " * 1000)) == [(0, 4999)]


def test_the_work_on_a_text_of_numbers_is_bounded_and_its_ends_are_still_read():
    def masked_with_calls(repeats):
        with cProfile.Profile() as profile:
            masked = redact(f"error 500 in {'4242424242424242 and a@b.example ' * repeats}for order 7720")
        return masked, sum(entry.callcount for entry in profile.getstats())

    (masked, calls), (_, calls_for_more) = map(masked_with_calls, (500, 5000))
    assert calls_for_more <= calls
    assert masked.startswith("error [card] in [card] and [email] ")
    assert masked.endswith("[card] and [email] for order 7720")
    assert "42" not in masked
    assert "@" not in masked


def test_a_pattern_that_matches_its_own_mask_or_nothing_does_no_harm():
    own = Redactor(Config(redact=["[a-z]*"]).redact)
    assert own(own("12 ab")) == "12 [redacted]"


def test_what_a_cut_leaves_of_a_match_is_masked():
    whole = "my card 4111 1111 1111 1111 was refused, write to ann.smith@example.com please"
    assert redact.excerpt("my card 4111 1111 11\nith@example.com please", whole) == "my card [card]\n[email] please"
    turn = Turn(shortened("x " * 118 + "4111 1111 1111 1111" + " y" * 200)).masked(redact)
    assert "1111" not in turn.text


def test_a_word_that_only_happens_to_start_an_address_stays():
    whole = "I need support\n\nOn Monday, support@example.com wrote:\n> hello"
    assert redact.excerpt("I need support", whole) == "I need support"


def test_a_row_is_masked_in_every_field_and_can_still_be_found_by_its_meta():
    mail = "From: a@example.com\nMIME-Version: 1.0\nContent-Transfer-Encoding: base64\n\nNDExMTExMTExMTExMTExMQ==\n"
    row = Row(text=mail, scene=None, subject="ACC-123456", reply="+14155550132", meta={"from": "a@example.com"})
    masked = row.masked(redact)
    assert (masked.text, masked.subject, masked.reply) == ("[card]", "[account]", "[phone]")
    assert (masked.meta, masked.origin) == ({"from": "[email]"}, origin_of(meta=row.meta))


def test_a_key_in_meta_tells_that_a_bare_number_is_a_phone_number():
    meta = {"homePhone": "4155550132", "phone_numbers": [4155550133], "cc": 4111111111111111, "order": 4155550132}
    assert redact.json(meta) == {**meta, "homePhone": "[phone]", "phone_numbers": ["[phone]"], "cc": "[card]"}


def test_a_mail_is_decoded_even_if_only_an_encoded_header_or_an_attachment_has_a_card():
    card = "NDExMTExMTExMTExMTExMQ=="
    mail = (
        f"Subject: =?utf-8?b?{card}?=\nMIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nhello\n"
        f"--b\nContent-Type: application/pdf\nContent-Transfer-Encoding: base64\n\n{card}\n--b--\n"
    )
    assert Row(text=mail, scene=None).masked(redact).full_text == "Subject: [card]\n\nhello"


@pytest.mark.parametrize(
    ("config", "masked"),
    [
        ({}, "[card] [email] [phone] ACC-1"),
        ({"redact": [r"ACC-\d"]}, "[card] [email] [phone] [redacted]"),
        ({"redact": ["email"]}, "4111111111111111 [email] +14155550132 ACC-1"),
        ({"redact": []}, "4111111111111111 a@example.com +14155550132 ACC-1"),
    ],
)
def test_the_built_in_kinds_are_masked_unless_the_catalogue_says_otherwise_also_in_its_bundle(config, masked):
    stored = to_json(Catalog(config=Config(**config)))
    assert (b"redact" in stored) == bool(config)  # Bundles of earlier releases lack the key too.
    assert from_json(Catalog, stored).redactor("4111111111111111 a@example.com +14155550132 ACC-1") == masked


@pytest.mark.parametrize("values", [{str(n): n for n in range(2000)}, list(range(2000))], ids=["keys", "items"])
def test_a_long_key_is_not_copied_for_each_value_under_it(values):
    meta = {"k" * 120_000: values}
    assert sum(len(key) for key, _ in meta_values(meta)) < 1_000_000
    searched = []

    class Counting(Redactor):
        def __call__(self, text):
            searched.append(len(text))
            return text

    Counting().json(meta)
    assert sum(searched) < 1_000_000


def test_examples_are_masked_as_they_are_added(tmp_path):
    (tmp_path / "catalog.yaml").write_text("format: 1\nredact: [email, 'ACC-\\d+']\n")
    add_rows(tmp_path, [Row(text=f"close ACC-1 for {name}@example.com", scene="close") for name in ("ann", "bob")])
    assert load_catalog(tmp_path).scenes[0].examples == ("close [redacted] for [email]",)


@pytest.mark.parametrize(
    ("entry", "error"),
    [
        ("emial", "did you mean 'email'"),
        ("e-mail", "did you mean 'email'"),
        ("credit card", "no built-in kind"),
        ("email, phone", "its own entry"),
        ("{pattern: '(?<=a)b'}", "bad pattern"),
        ("{name: iban}", "no built-in kind"),
    ],
)
def test_a_mistake_in_redact_is_refused_with_its_line(tmp_path, entry, error):
    (tmp_path / "catalog.yaml").write_text(f"format: 1\nredact:\n  - card\n  - {entry}\n")
    with pytest.raises(CatalogError, match=f"catalog.yaml:4.*{error}"):
        load_catalog(tmp_path)
