"""A request wrapped as the replies of several mail programs. The wrappings are model-written."""

import random
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from html import escape

_GREETINGS = ["Hi,", "Hello team,", "Dear Sir or Madam,", "Good morning Alex,", ""]
_SIGNATURES = [
    "Best regards,\nJordan Lee\nTravel and Expenses | Globex Corp\n+1 555 010 0199",
    "-- \nSam Okafor\nPayroll Manager\nwww.globex.example",
    "Thanks,\nPriya",
    "Maria Costa\nCredit Card Services\nT: +351 21 000 0000\nmaria@globex.example",
    "Cheers\nTom\n\nSent from my iPhone",
]
_FOOTERS = [
    "This message is confidential and intended only for the addressee. It is provided without warranty of any kind. "
    "If you received it in error, please notify the sender and delete it.",
    "Globex Ltd is registered in England and Wales, company number 0123456, and regulated by the Financial Conduct "
    "Authority. Your home may be repossessed if you do not keep up repayments on your mortgage.",
    "DISCLAIMER: Globex accepts no liability for insurance, tax or investment advice given by e-mail.",
]
_SENDER, _DATE = "Support <help@shop.example>", "Mon, Jan 5, 2026 at 9:14 AM"


@dataclass(frozen=True)
class Reply:
    """What a reply consists of: the sender's paragraphs, and the earlier message with its subject."""

    paragraphs: list[str]
    earlier: str
    subject: str


def reply_to(earlier: str, request: str, chance: random.Random) -> Reply:
    parts = [chance.choice(_GREETINGS), request, chance.choice(_SIGNATURES), chance.choice(_FOOTERS)]
    return Reply(list(filter(None, parts)), earlier, earlier)


def _plain(reply: Reply) -> str:
    lines = "\n\n".join(reply.paragraphs).split("\n")
    return "\n".join(textwrap.fill(line, 76, break_on_hyphens=False) if len(line) > 76 else line for line in lines)


def _divs(reply: Reply, element: str = "<div>{}</div>", empty: str = "<br>") -> str:
    return "".join(element.format(escape(line) or empty) for line in "\n\n".join(reply.paragraphs).split("\n"))


def _headers(reply: Reply, labels: str, form: str = "{}: {}\n") -> str:
    values = (_SENDER, "Monday, January 5, 2026 9:14 AM", "Jordan Lee", reply.subject)
    shown = map(escape, values) if "<" in form else values
    return "".join(form.format(label, value) for label, value in zip(labels.split(), shown, strict=True))


_HTML_HEADER = "<b>{}:</b> {}<br>"
FORMS: dict[str, Callable[[Reply], str]] = {
    "Gmail, plain": lambda reply: f"{_plain(reply)}\n\nOn {_DATE} {_SENDER}\nwrote:\n\n> {reply.earlier}\n>\n",
    "Gmail, HTML": lambda reply: (
        f'<div dir="ltr">{_divs(reply)}</div><br><div class="gmail_quote"><div class="gmail_attr">On {_DATE} '
        f'{escape(_SENDER)} wrote:<br></div><blockquote class="gmail_quote">{escape(reply.earlier)}</blockquote></div>'
    ),
    "Outlook, plain": lambda reply: (
        f"{_plain(reply)}\n\n{'_' * 32}\n{_headers(reply, 'From Sent To Subject')}\n{reply.earlier}\n"
    ).replace("\n", "\r\n"),
    "Outlook, HTML, German": lambda reply: (
        "<html><head><style><!-- p.MsoNormal {margin:0cm} --></style></head><body><div class=WordSection1>"
        + _divs(reply, "<p class=MsoNormal>{}<o:p></o:p></p>", "&nbsp;")
        + '<div style="border:none;border-top:solid #E1E1E1 1.0pt"><p class=MsoNormal>'
        + _headers(reply, "Von Gesendet An Betreff", _HTML_HEADER)
        + f"</p></div><p class=MsoNormal>{escape(reply.earlier)}</p></div></body></html>"
    ),
    "Apple Mail, HTML": lambda reply: (
        f'<html><body>{_divs(reply)}<div><br><blockquote type="cite"><div>On 5 Jan 2026, at 09:14, {escape(_SENDER)} '
        f"wrote:</div><br><div>{escape(reply.earlier)}</div></blockquote></div></body></html>"
    ),
    "Thunderbird, plain, French, answer below": lambda reply: (
        f"Le 05/01/2026 à 09:14, Support a écrit\xa0:\n> {reply.earlier}\n\n{_plain(reply)}\n"
    ),
    "Help desk": lambda reply: (
        f"{_plain(reply)}\n\n##- Please type your reply above this line -##\n\n"
        f"Your request (4471) has been updated.\n\n{reply.earlier}\n"
    ),
}
