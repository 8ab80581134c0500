from dataclasses import replace

import pytest

from shunter import InvalidMessage, Request
from shunter.transport.wire import as_received, content_digest, read_request


def test_a_priority_is_read_in_any_letter_case():
    assert read_request({b"text": b"hi", b"priority": b"HIGH"}, "1").priority == "high"


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [(b"priority", b"urgent", "one of: normal, high"), (b"conversation", b"c" * 257, "the limit is 256")],
)
def test_a_bad_optional_field_is_refused_with_its_cause(field, value, cause):
    with pytest.raises(InvalidMessage, match=cause):
        read_request({b"text": b"hi", field: value}, "1")


@pytest.mark.parametrize("number", [0, 17])
def test_a_number_for_a_conversation_is_refused_by_name(number):
    with pytest.raises(InvalidMessage, match="conversation must be a string, not int"):
        as_received(Request("1", "yes", conversation=number))


def test_a_subject_can_stand_without_a_text():
    assert read_request({b"subject": b"Refund for order 7"}, "1") == Request("1", "", subject="Refund for order 7")


def test_another_conversation_makes_another_request_and_another_priority_does_not():
    request = Request("1", "yes")
    assert content_digest(request) == content_digest(replace(request, priority="high"))
    assert content_digest(request) != content_digest(replace(request, conversation="c-1"))
