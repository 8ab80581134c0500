"""The mails here are model-written, in the layouts that the named programs produce."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shunter.catalog.model import with_subject
from shunter.reading.message import Message, read_message

ASK = "where is my parcel?"
OLD = "Please refund the broken kettle."
SIGNATURE = "Kind regards,\nAna Silva\nHead of Billing | Acme Ltd\nTel: +44 20 7946 0000"
FOOTER = (
    "This email and any attachments are confidential and come without warranty. If you are not\n"
    "the intended recipient, please notify the sender and delete it."
)
OUTLOOK_HEADERS = "From: Shop <help@shop.example>\nSent: Monday, 5 January 2026 09:14\nTo: Ana\nSubject: Kettle\n\n"

QUOTES = {
    "gmail": f"On Mon, Jan 5, 2026 at 9:14 AM Shop <help@shop.example> wrote:\n\n> {OLD}",
    "gmail, wrapped": f"On Mon, Jan 5, 2026 at 9:14 AM The Shop's Support Team <\nhelp@shop.example> wrote:\n\n> {OLD}",
    "gmail, wrapped twice": f"On Mon, 5 Jan 2026 at 09:14, The\nShop <a@shop.example>\nwrote:\n> {OLD}",
    "zoho": f"---- On Mon, 05 Jan 2026 09:14:00 +0100 Shop <a@shop.example> wrote ----\n\n{OLD}",
    "outlook, no subject": f"From: Shop\nSent: Monday, January 5, 2026 09:14\nTo: Ana\n\n{OLD}",
    "apple mail": f"> On 5 Jan 2026, at 09:14, Shop <help@shop.example> wrote:\n> \n> {OLD}",
    "thunderbird": f"On 05/01/2026 09:14, Shop wrote:\n> {OLD}",
    "thunderbird, short": f"Shop wrote:\n> {OLD}",
    "outlook": f"________________________________\n{OUTLOOK_HEADERS}{OLD}",
    "outlook, no rule": f"{OUTLOOK_HEADERS}{OLD}",
    "outlook, old": f"-----Original Message-----\n{OUTLOOK_HEADERS}{OLD}",
    "outlook, bold": f"*From:* Shop\n*Sent:* 05 January 2026 09:14\n*To:* Ana\n*Subject:* Kettle\n\n{OLD}",
    "outlook, german": f"Von: Shop <a@shop.example>\nGesendet: 5. Januar 2026\nAn: Ana\nBetreff: Kettle\n\n{OLD}",
    "outlook, french": f"De\xa0: Shop\nEnvoyé\xa0: lundi 5 janvier 2026\nÀ\xa0: Ana\nObjet\xa0: Kettle\n\n{OLD}",
    "outlook, chinese": f"发件人: Shop\n发送时间: 2026年1月5日 9:14\n收件人: Ana\n主题: Kettle\n\n{OLD}",
    "gmail, portuguese": f"Em seg., 5 de jan. de 2026 às 09:14, Shop <a@shop.example>\nescreveu:\n\n> {OLD}",
    "gmail, italian": f"Il giorno lun 5 gen 2026 alle ore 09:14 Shop <a@shop.example> ha scritto:\n> {OLD}",
    "gmail, japanese": f"2026年1月5日(月) 9:14 Shop <a@shop.example>:\n\n> {OLD}",
    "gmail, persian": f"\u202aدر تاریخ دوشنبه ۵ ژانویه ۲۰۲۶ ساعت ۹:۱۴ Shop <a@shop.example> نوشت:\u202c\n\n> {OLD}",
    "gmail, unlisted language": f"Shop <a@shop.example> ezt írta (időpont: 2026. jan. 5., H, 9:14):\n\n> {OLD}",
    "apple mail, german": f"> Am 05.01.2026 um 09:14 schrieb Shop <a@shop.example>:\n>\n> {OLD}",
    "yahoo": f"On Monday, January 5, 2026, 09:14:00 AM GMT, Shop <a@shop.example> wrote:\n\n{OLD}",
    "zendesk": f"##- Please type your reply above this line -##\n\n{OLD}",
    "zendesk, comment": f"-----------------------------------\n\nBo (Shop)\n\nJan 5, 2026, 09:14 GMT\n\n{OLD}",
    "groupwise": f">>> Shop <a@shop.example> 1/5/2026 9:14 AM >>>\n{OLD}",
    "proton mail": f"‐‐‐‐‐‐‐ Original Message ‐‐‐‐‐‐‐\nOn Monday, January 5, 2026 9:14 AM, Shop wrote:\n\n> {OLD}",
    "yahoo, android": f"  On Mon, 5 Jan 2026 at 9:14, Shop<a@shop.example> wrote:   {OLD}",
    "no introduction": f"> {OLD}",
    "lotus notes": f"Shop/Sales/Acme\n01/05/2026 09:14 AM\nTo: Ana/Birch@Birch\ncc:\nSubject: Kettle\n\n{OLD}",
    "lotus notes, later": f"Shop/Acme\n01/05/2026 09:14 AM\n\nTo\nAna/Birch@Birch\ncc\n\nSubject\nKettle\n\n{OLD}",
    "lotus notes, forward": f"---------- Forwarded by Ana/Birch on 01/06/2026\n10:02 AM ----------\n\n\n"
    f"Shop <a@shop.example> on 01/05/2026 09:14:00 AM\nPlease respond to Shop\n\nTo: Ana\nSubject: Kettle\n\n{OLD}",
}
HTML_QUOTES = {
    "gmail": '<div class="gmail_quote"><div class="gmail_attr">On Mon, Jan 5, 2026 at 9:14 AM Shop &lt;<a href="mailto:'
    f'a@shop.example">a@shop.example</a>&gt; wrote:<br></div><blockquote class="gmail_quote">{OLD}</blockquote></div>',
    "apple mail": '<blockquote type="cite"><div>On 5 Jan 2026, at 09:14, Shop &lt;a@shop.example&gt; wrote:</div><br>'
    f"<div>{OLD}</div></blockquote>",
    "thunderbird": '<div class="moz-cite-prefix">Le 05/01/2026 à 09:14, Shop a écrit&nbsp;:<br></div>'
    f'<blockquote type="cite"><p>{OLD}</p></blockquote>',
    "proton mail": f'<div class="protonmail_quote">{OLD}</div>',
    "outlook on the web": '<hr><div id="divRplyFwdMsg"><b>From:</b> Shop<br><b>Sent:</b> Monday<br><b>To:</b> Ana<br>'
    f"<b>Subject:</b> Kettle<div>&nbsp;</div></div><div>{OLD}</div>",
    "outlook": '<div style="border:none;border-top:solid #E1E1E1 1.0pt"><p class=MsoNormal><b>From:</b> Shop\n<br><b>'
    "Sent:</b> Monday<br><b>To:</b> Ana<br><b>Subject:</b> Kettle<o:p></o:p></p></div><p class=MsoNormal><o:p>&nbsp;"
    f"</o:p></p><p class=MsoNormal>{OLD}</p>",
}
ENDINGS = [
    f"{SIGNATURE}\n\n{FOOTER}",
    "-- \nana silva\nAsk me about our insurance plans!",
    "Thanks, Ana\nPayroll",
    "Ana Silva\nHead of Billing\nana@acme.example",
    "Thank you!\n\nBest,\nana",
    "Mit freundlichen Grüßen / Best regards\n\nDr. Ana von Berg\nBuchhaltung",
    "Üdvözlettel,\nKovács Anna\nSzámlázás",
    "Sent from my iPhone",
    "thanks\nana",
    "Regards, Ana Silva | Billing | +44 20 7946 0000",
    "Kind regards,\nThe Accounts Team at Northwind Traders Limited\nInvoices",
    "CONFIDENTIALITY NOTICE: our warranty terms apply to this mail.",
    f"Ana\n\n{FOOTER}",
    "Esta mensagem e seus anexos são confidenciais. Se a recebeu por engano, avise o remetente.",
]


def html(text, rest=""):
    lines = "".join(f"<div>{line or '<br>'}</div>" for line in text.split("\n"))
    head = "<head><title>Invoice</title><style>p {color: red}</style></head>"
    return f'<!DOCTYPE html><html>{head}<body><span style="display: none">Sale</span>{lines}<br>{rest}</body></html>'


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("program", QUOTES)
def test_a_plain_reply_is_read_without_its_quote_and_a_follow_up_falls_back_on_it(program, newline):
    def reply(own):
        return f"Hi team,\n\n{own}\n\n{SIGNATURE}\n\n{QUOTES[program]}\n".replace("\n", newline)

    assert read_message(reply(ASK)).text == ASK
    assert read_message(reply("Any news?")).body == OLD


@pytest.mark.parametrize("program", HTML_QUOTES)
def test_an_html_reply_is_read_without_its_quote_and_a_follow_up_falls_back_on_it(program):
    assert read_message(html(f"Hello,\n\n{ASK}\n\n{SIGNATURE}\n\n{FOOTER}", HTML_QUOTES[program])).text == ASK
    assert read_message(html("Any news?", HTML_QUOTES[program])).body == OLD


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("form", [str, html])
def test_greetings_signatures_and_footers_are_not_read(ending, form):
    assert read_message(form(f"Dear Shop team,\n\nI hope you are well. {ASK}\n\n{ending}")).text == ASK


@pytest.mark.parametrize(
    "text",
    [
        f"<div hidden>{OLD}</div><p>{ASK}</p>",
        f'<img src="logo.png"><span style="max-height:0;opacity:0">{OLD}</span><p>{ASK}</p>\n<hr>\nAna',
        f"{ASK}<br/>\n<br/>\nThanks,<br/>\nAna<br/>\n<blockquote>{OLD}</blockquote>\nSent from my iPhone",
        f'<div>{ASK}</div><div name="messageSignatureSection">ask me about warranties</div>',
        f"{ASK}\n-------- Original message --------From: Shop <a@shop.example> Date: 05/01/2026 Subject: Kettle {OLD}",
    ],
)
def test_hidden_text_and_parts_that_a_program_runs_together_are_not_read(text):
    assert read_message(text).text == ASK


def test_an_answer_below_or_between_quotes_is_read():
    text = f"On 05/01/2026 09:14, Shop wrote:\n> {OLD}\n\n{ASK}\n\n> Anything else?\nIt has the lamp in it."
    assert read_message(text).text.split() == f"{ASK} It has the lamp in it.".split()


def test_a_signature_ends_at_the_quote_below_it():
    text = f"Answer inline.\n\n{SIGNATURE}\n\n{QUOTES['gmail']}\n\n{ASK}\n\n-- \nAna\nBilling\n\n{FOOTER}"
    assert read_message(text).text == f"Answer inline.\n\n{ASK}"


@pytest.mark.parametrize(
    "text",
    [
        f"<html><body><p>Hello,</p></body></html>{ASK}",
        f'<div style="-webkit-backface-visibility:hidden">{ASK}</div><br>',
        "<div>" * 5000 + ASK + "</div>" * 5000,
        f'<div style="display:none; display:block; max-height:0">{ASK}</div>',
    ],
    ids=["after the end", "vendor style", "deep", "overridden style"],
)
def test_all_that_a_browser_shows_is_read(text):
    assert read_message(text).text == ASK


@pytest.mark.parametrize(
    "text",
    [
        f"<at>Invoice Desk</at> {ASK}",
        f'<p><at id="0">Invoice Desk</at>&nbsp;{ASK}</p>',
        f"<@U04AB12CD3E|desk>: {ASK} <!here>",
        f"<users/1234567> {ASK}",
        f"[~accountid:5b10ac8d82e05b22cc7d4ef5] {ASK} <:refund:216154654256398347>",
        "where is <https://shop.example/1?a=1&amp;b=2|my parcel>?",
        f"&gt; {OLD}\n{ASK}",
        f"<@U04AB12CD3E>\n&gt;{OLD}\n{ASK}",
    ],
)
def test_the_markup_of_chat_programs_is_not_read(text):
    assert read_message(text).text == ASK


def test_a_postscript_below_the_signature_is_read():
    assert read_message(f"{ASK}\n\n{SIGNATURE}\n\nP.S. {OLD}\n\n{FOOTER}").text == f"{ASK}\n\nP.S. {OLD}"


@pytest.mark.parametrize(
    "text",
    [
        ASK,
        f"hi\n{ASK}\nthanks",
        f"{ASK}\nthanks\nalso I need an invoice",
        "how do I centre a <div> inside <p>text</p>?",
        "<div> tags are not rendered",
        "Span<T> and List<int> fail:\n```\n<div><br><br></div>\n```",
        "Quote this lane\nFrom: London\nTo: Paris\nDate: 5 May 2026",
        "price for\n>500 units",
        "External email is not arriving\nplease help",
        "Sent from my warehouse last week\nand still not there",
        "Ship it to:\n\nAna Silva\n12 High Street\n+44 20 7946 0000",
        "I got a letter.\n\nIt says confidential and was sent to me in error, what do I do?",
        "My order is late.\nSent from my old address, it was returned to the depot twice",
    ],
)
def test_a_message_that_is_no_mail_is_read_as_it_is(text):
    assert read_message(text) == Message(text)


@pytest.mark.parametrize(
    "body",
    [
        "Hi, cancel my order!\n\nIt is number 4471",
        "Hi my order is late,\nit has the lamp in it",
        "The lamp arrived.\n\nAlso, cancel my other order",
        "The lamp arrived.\n\nCANCEL THE OTHER ORDER",
        "The lamp arrived.\nThanks!\n\nNow cancel the other order",
        "The statement came.\n\nThere is an unauthorized charge that was made in error.",
        "The lamp arrived.\nThanks for your help but it is broken.",
        "The lamp arrived.\n\nAna Silva\n+44 20 7946 0000\n\nNow cancel the other order",
        "The lamp arrived.\n\nOrder Details\nBlue Lamp\n\nIt is broken, so refund it.",
        "The box had in it\nred mugs,\nBlue Plates\nand both are smashed",
        "The lamp arrived.\n--\nNow cancel the other order",
        "The lamp arrived.\n\nSent from my phone so excuse typos, but where is my bulb?",
        "灯到了。\n\n王小明\n\n请取消另一个订单。",
    ],
)
def test_the_senders_own_words_are_kept_even_where_they_resemble_boilerplate(body):
    assert read_message(f"{body}\n\n{QUOTES['gmail']}").text == body


@pytest.mark.parametrize(
    ("ending", "aside"),
    [
        ("please refund it,\nAna", "please refund it"),
        ("--\nRefund Request\nOrder 5512", "Refund Request"),
        ("\nLost Card\nEnding 1234", "Lost Card"),
        (f"\n{SIGNATURE}\n\nCANCEL MY ORDER", "CANCEL MY ORDER"),
        ("\nMfG\nJan Roth\n\nBitte Rechnung neu ausstellen", "Bitte Rechnung neu ausstellen"),
        ("\n王伟\n13812345678\n\n请给我退款", "请给我退款"),
    ],
)
def test_a_short_request_that_looks_like_part_of_a_signature_is_set_aside(ending, aside):
    assert aside in read_message(f"Hello,\n\nThe lamp arrived.\n{ending}", "Lamp").asides


def test_no_paragraph_of_a_long_message_below_a_signature_is_lost():
    paragraphs = [f"the lamp flickered on day {number}" for number in range(20)]
    mail = "\n\n".join(["Hello,", "The lamp arrived.", "Thanks,\nAna", *paragraphs])
    asides = read_message(mail).asides
    assert len(asides) <= 8
    assert "\n\n".join(asides) == "\n\n".join(paragraphs)
    assert read_message(mail, restore=asides[-1:]).text.endswith(paragraphs[-1])


def test_a_request_that_opens_as_a_legal_footer_does_is_set_aside():
    request = "This message is for billing: the confidential invoice went to the wrong recipient, so send it again."
    message = read_message(f"Hello,\n\nThe lamp arrived.\n\n{request}", "Lamp")
    assert message.asides == (request,)


def test_names_and_titles_in_a_clear_signature_are_not_set_aside():
    signature = "Regards,\n\nAna Silva\n\nHead of Billing\n\nwww.acme.example"
    assert read_message(f"{ASK}\n\n{signature}", "Lamp").asides == ()


@pytest.mark.parametrize(
    ("charset", "body", "read"),
    [
        ("win-1251", "=E4=E0", "да"),
        ("cp-850", "gr=94=E1e", "größe"),
        ("utf-8", "can= \r\ncel", "cancel"),
        ("utf-8", "annul=E9", "annulé"),
        ("utf-8", "annul=C3=A9 =C3", "annulé \ufffd"),
    ],
)
def test_loose_charset_labels_and_padded_line_breaks_are_decoded(charset, body, read):
    head = f"Content-Type: text/plain; charset={charset}\nContent-Transfer-Encoding: quoted-printable"
    assert read_message(f"{head}\n\n{body}").text == read


def test_a_year_in_the_line_above_an_attribution_does_not_join_them():
    assert read_message(f"send the 2025 invoice\nShop wrote:\n> {OLD}").text == "send the 2025 invoice"


def test_a_quoted_error_message_is_the_senders_own():
    assert "card declined" in read_message("The checkout page says:\n\n> card declined\n\nwhy?").text


@pytest.mark.parametrize(
    "follow_up",
    [
        "",
        "any news?",
        "Just following up on this, it has been two weeks and I still haven't heard back.",
        "Could you please have a look at the below when you get a chance?",
        "Alguma novidade?",
        "Gibt es schon etwas Neues?",
    ],
)
def test_a_follow_up_is_read_as_its_subject_and_the_first_message_of_its_thread(follow_up):
    thread = f"Shop wrote:\n> We will pass it to a colleague.\n>\n> Ana wrote:\n>> {OLD}\n>>\n>> Thanks,\n>> Ana"
    message = read_message(f"{follow_up}\n\n{thread}", "RE: Aw: [Ticket #42] Kettle")
    assert (message.text, message.earlier) == (f"Kettle\n\n{OLD}", ("We will pass it to a colleague.",))


@pytest.mark.parametrize(
    "introduction",
    ["---------- Forwarded message ---------", "Begin forwarded message:", "-------- Message transféré --------"],
)
def test_a_forward_is_read_without_its_headers(introduction):
    forwarded = f"{introduction}\nFrom: Ana <ana@acme.example>\nDate: 5 Jan 2026\nSubject: Kettle\nTo: Bo\n\n{OLD}"
    assert read_message(f"FYI, see below.\n\n{forwarded}").text == read_message(forwarded).text == f"Kettle\n\n{OLD}"
    assert read_message(f"This reached sales by mistake.\n\n{forwarded}", "Fwd: Kettle").earlier == ("Kettle", OLD)


@pytest.mark.parametrize(
    ("subject", "read"),
    [
        ("[EXTERNAL] Late delivery (#123)", f"Late delivery\n\n{ASK}"),
        ("[Linux] Late delivery", f"[Linux] Late delivery\n\n{ASK}"),
        ("Quick question", ASK),
        ("(no subject)", ASK),
        ("Re: Kettle", ASK),
    ],
)
def test_a_subject_is_read_unless_it_is_empty_or_inherited(subject, read):
    assert read_message(ASK, subject).text == read


@pytest.mark.parametrize(
    ("text", "read"),
    [
        (
            f"Name: Ana\nEmail: a@b.example\nPlan: Payroll\nSubject: Late\nMessage:\n{ASK}\nBrowser: Edge",
            f"Late\n\n{ASK}",
        ),
        (f"Name\nAna\n\nEmail\na@b.example\n\nMessage\n{ASK}", ASK),
        (f"Ticket ID: 42\nPriority: high\n\n{ASK}", ASK),
        (
            f"<!-- For refunds, see the FAQ -->\n### Checks\n- [x] I have read the billing policy\n- [ ] Refund\n"
            f"### What happened?\n{ASK}\n### Logs\n_No response_",
            ASK,
        ),
        (f"CAUTION: This email originated from outside. Do not share your password.\n\n{ASK}", ASK),
    ],
)
def test_forms_and_templates_are_read_without_their_own_words(text, read):
    assert read_message(text).text == read


FRAGMENTS = [*QUOTES.values(), *HTML_QUOTES.values(), *ENDINGS, ASK, "<!--", ">", "From: a@b.cd", "MIME-Version: 1.0"]
TEXTS = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=5), max_size=6).map("\n".join)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(TEXTS, st.sampled_from(["Kettle", "Re: Kettle", "Fwd: hi"]))
def test_any_text_is_read_and_an_example_is_read_like_its_request(text, subject):
    message = read_message(text.strip(), subject)
    assert message.text
    assert read_message(with_subject(text.strip(), subject)) == message
    read_message(text)
