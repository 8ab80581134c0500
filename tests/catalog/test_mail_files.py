import mailbox
from base64 import b64encode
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


def read_eml(folder, headers, body):
    (folder / "a.eml").write_bytes(f"From: a@b.example\n{headers}\n\n".encode() + body)
    return read_unlabelled(folder / "a.eml")[0]


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("iso-2022-jp", "iso2022_jp", "届きません"),
        ("Windows-31J", "cp932", "①届きません"),
        ("iso-8859-8-i", "iso8859_8", "החבילה שלי"),
        ("windows-874", "cp874", "พัสดุ"),
        ("gb2312", "gbk", "我的包裹還沒到"),
        ("ks_c_5601-1987", "cp949", "똠얌꿍 세트"),
        ("iso-8859-1", "cp1252", "I don’t have my €20"),
        ("punycode", "utf-8", "cotação"),
    ],
)
def test_a_charset_is_decoded_as_mail_programs_mean_its_label(tmp_path, label, codec, text):
    subject = f"=?{label}?b?{b64encode(text.encode(codec)).decode()}?="
    row = read_eml(tmp_path, f'Subject: Re: {subject}\nContent-Type: text/plain; charset="{label}"', text.encode(codec))
    assert (row.subject, row.text) == (f"Re: {text}", text)


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        ("Content-Type: text/plain; format=flowed; DelSp=Yes", b"where is my par \r\ncel"),
        ("Content-Type: text/plain; format=flowed", b"where is my \nparcel"),
        ("Content-Transfer-Encoding: Base64 ", b"d2hlcmUgaXMg\nbXkgcGFyY2Vs"),
        ("Content-Transfer-Encoding: quoted-printable ", b"where is=20my par=\ncel"),
        ("Content-Type: multipart/mixed; boundary=lost", b"where is my parcel"),
        (
            "Content-Type: multipart/alternative;\n boundary=b",
            b"--b\n\nThis message has no plain version.\n--b\nContent-Type: text/html\n\n<p>where is my parcel\n--b--",
        ),
    ],
)
def test_a_body_is_read_as_a_mail_program_shows_it(tmp_path, headers, body):
    assert read_eml(tmp_path, headers, body).text == "where is my parcel"


def test_an_mbox_file_may_give_lengths_and_keep_deleted_mails(tmp_path):
    start = "From - Mon Jan  5 09:14:00 2026\nSubject: a\n"
    unescaped = f"look:\n>From here\n\n{start}"
    mails = [
        f"{start}Content-Length: {len(unescaped)}\n\n{unescaped}",
        f"{start}X-Mozilla-Status: 0009\n\ndeleted\n",
        f"{start}X-Mozilla-Status: 0001\nContent-Length: 2\n\nwrong length\n\nFrom Lisbon, by sea\n",
    ]
    (tmp_path / "a.mbox").write_text("\n".join(mails))
    texts = [row.text for row in read_unlabelled(tmp_path / "a.mbox")]
    assert texts == [unescaped.strip(), "wrong length\n\nFrom Lisbon, by sea"]
