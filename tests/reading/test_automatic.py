import pytest

from shunter.reading.automatic import automatic_by_headers, headers_in_meta
from shunter.reading.message import read_message

AWAY = "Thank you for your email. I am out of the office until 5 May. For urgent matters, please contact Bo."
EXCHANGE = "Auto-Submitted: auto-generated\nX-Auto-Response-Suppress: All\nX-MS-Exchange-Inbox-Rules-Loop: a@b.example"
POSTFIX = (
    "This is the mail system at host mx.example.\n\nYour message could not be delivered to one or more recipients."
)


@pytest.mark.parametrize(
    ("subject", "text", "kind"),
    [
        ("Automatic reply: Where is my refund?", "Back on Monday.", "auto_reply"),
        ("[EXT] Out of Office", "Back on Monday.", "auto_reply"),
        ("Automatische Antwort: Rechnung", "Bis bald.", "auto_reply"),
        ("Réponse automatique : facture", "À lundi.", "auto_reply"),
        ("Re: your invoice", AWAY, "auto_reply"),
        (None, AWAY, "auto_reply"),
        ("Re: order", "I am currently out of the office and will return on 5 January.", "auto_reply"),
        ("Re: order", "I have left Acme. This mailbox is no longer monitored.", "auto_reply"),
        (None, "Estou de férias até dia 5. Para assuntos urgentes, contacte a Ana Silva.", "auto_reply"),
        (None, "Auto-Submitted: auto-replied\nSubject: Re: invoice\n\nBack soon.", "auto_reply"),
        ("Undeliverable: Can you refund me?", "Delivery has failed to these recipients or groups:", "bounce"),
        ("Delivery Status Notification (Failure)", "Sorry.", "bounce"),
        (None, f"{POSTFIX}\n\nWhere is my refund?", "bounce"),
        (None, "From: Mail Delivery Subsystem <mailer-daemon@mail.example>\nSubject: hm\n\nSorry.", "bounce"),
        (None, f"{EXCHANGE}\nSubject: Automatikus válasz: számla\n\nHétfőn jövök.", "auto_reply"),
        (None, f"{EXCHANGE}\nSubject: FW: parcel\n\nWhere is my parcel?", None),
        (None, f"{EXCHANGE}\nResent-From: a@b.example\nSubject: parcel\n\nWhere is my parcel?", None),
        (None, "how do I set an automatic reply while I am out of the office", None),
        (None, "I am currently on holiday. Please deliver the parcel when I am back next week.", None),
        ("Out of office", "Can you set it up for my colleague?", None),
        ("Out of office replies are broken", "Nobody gets them.", None),
        ("Auto: renewal of my policy", "The premium went up.", None),
        ("Undeliverable parcel", "The courier sent it back.", None),
        ("Fwd: Undeliverable: invoice", f"Why do I get this?\n\n{POSTFIX}", None),
        ("Re: Automatic reply: invoice", f"Who covers for you?\n\nBo wrote:\n> {AWAY}", None),
        (None, "Auto-Submitted: auto-generated\nSubject: Contact form\n\nWhere is my parcel?", None),
    ],
)
def test_automatic_messages_are_told_from_people_who_mention_them(subject, text, kind):
    signs = read_message(text, subject).automatic
    assert (signs and signs.kind) == kind


@pytest.mark.parametrize(
    ("meta", "kind"),
    [
        ({"auto_submitted": "auto-replied"}, "auto_reply"),
        ({"headers": {"X-Autoreply": "yes"}}, "auto_reply"),
        ({"from": "MAILER-DAEMON@mx.example"}, "bounce"),
        ({"headers": {"Auto-Submitted": "no"}, "from": 7}, None),
        ([1], None),
    ],
)
def test_headers_that_a_producer_put_in_meta_count(meta, kind):
    assert automatic_by_headers(headers_in_meta(meta)) == kind


@pytest.mark.parametrize(
    ("subject", "text", "could_be_a_person"),
    [
        ("Returned mail: wrong size", "Please refund the blue jacket", True),
        ("Automatic reply: your order", "Can you cancel the blue jacket?", True),
        ("Automatic reply: your order", "I am out of the office. Need a new password? Try the portal.", False),
    ],
)
def test_a_programs_subject_above_a_request_leaves_it_to_the_router(subject, text, could_be_a_person):
    assert bool(read_message(text, subject).automatic.possible_requests) == could_be_a_person
