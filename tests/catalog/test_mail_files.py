import mailbox
from email.message import EmailMessage

import pytest

from shunter.catalog.rows import read_unlabelled
from shunter.errors import CatalogError
from shunter.reading.message import read_message

BODY = "Preciso de uma cotação.\nFrom Lisbon, by sea."


def mail(subtype="plain", **options):
    message = EmailMessage()
    message["From"], message["Subject"] = "João <j@acme.example>", "Cotação marítima"
    message.set_content(BODY if subtype == "plain" else BODY.replace("\n", "<br>"), subtype=subtype, **options)
    return message


def with_attachment():
    message = mail()
    message.add_alternative("<p>other wording</p>", subtype="html")
    message.add_attachment("refund refund", filename="notes.txt")
    return message


MAILS = [
    mail(),
    mail("html", cte="base64"),
    mail(charset="iso-8859-1", cte="quoted-printable"),
    mail(charset="iso-8859-1", cte="8bit"),
    with_attachment(),
]


@pytest.mark.parametrize("message", MAILS)
def test_an_eml_file_gives_its_subject_text_and_sender(tmp_path, message):
    (tmp_path / "a.EML").write_bytes(message.as_bytes().replace(b"\n", b"\r\n"))
    [row] = read_unlabelled(tmp_path / "a.EML")
    assert (row.subject, row.text, row.meta) == ("Cotação marítima", BODY, {"from": "João <j@acme.example>"})


@pytest.mark.parametrize("message", MAILS)
def test_a_whole_mail_sent_as_a_requests_text_is_decoded(message):
    text = message.as_bytes().decode(message.get_content_charset() or "utf-8")
    assert read_message(text).text == f"Cotação marítima\n\n{BODY}"


def test_an_mbox_file_gives_each_mail_in_order_and_is_not_changed(tmp_path):
    box = mailbox.mbox(tmp_path / "a.mbox")
    for message in MAILS:
        box.add(message)
    box.close()
    before = (tmp_path / "a.mbox").read_bytes()
    assert [row.text for row in read_unlabelled(tmp_path / "a.mbox")] == [BODY] * len(MAILS)
    assert (tmp_path / "a.mbox").read_bytes() == before


def test_a_mail_that_is_attached_is_read_as_a_forward():
    outer = EmailMessage()
    outer.set_content("see attached")
    outer.add_attachment(mail())
    assert read_message(outer.as_bytes().decode()).text == f"Cotação marítima\n\n{BODY}"


@pytest.mark.parametrize("name", ["a.eml", "a.mbox"])
def test_a_file_that_is_missing_or_is_no_mail_is_refused(tmp_path, name):
    with pytest.raises(CatalogError, match="cannot read"):
        read_unlabelled(tmp_path / name)
    (tmp_path / name).write_bytes(b"\xd0\xcf\x11\xe0 an Outlook .msg file")
    with pytest.raises(CatalogError, match="holds no mail"):
        read_unlabelled(tmp_path / name)
