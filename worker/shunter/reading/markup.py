"""Turning an HTML mail into the plain text that its program would have sent, with `>` before quoted lines."""

import re
from typing import Any

from lxml import etree

_STARTS_WITH_TAG = re.compile(
    r"[\s\ufeff]*(?:<!--.{0,2000}?-->\s*)?<(?:!doctype|\?xml[^>]{0,100}>\s*<(?:!doctype|html)"
    r"|(?:html|head|meta|body|style|div|p|br|table|span|font|b|strong|img|center|section|h[1-6]|ul|ol|pre|blockquote)[\s/>])",
    re.IGNORECASE | re.DOTALL,
)
_LINE_BREAK = re.compile(r"<br\b[^<>]{0,100}>", re.IGNORECASE)
_BREAK_ENDS_LINE = re.compile(r"\S ?<br ?/?>\r?\n", re.IGNORECASE)
_CLOSING_TAG = re.compile(r"</(?:html|body|div|p|table|span|font|b|strong|h[1-6]|ul|ol|pre|blockquote)>", re.IGNORECASE)

_INVISIBLE_TAGS = {"head", "title", "style", "script", "template", "svg", "xml", "select"}
_INVISIBLE_STYLE = re.compile(
    r"display: *none|visibility: *hidden|mso-hide: *all|(?:opacity|max-height): *0(?![.\d])", re.IGNORECASE
)
_PARAGRAPH_TAGS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "table", "ul", "ol", "pre", "hr", "footer"}
_LINE_TAGS = {"div", "tr", "li", "dt", "dd", "section", "article", "header", "address", "center"}
# The classes, ids and names with which mail programs mark a part, and the line that marks it in plain text.
_MARKERS = {
    **dict.fromkeys(("gmail_signature", "moz-signature", "applemailsignature", "protonmail_signature_block"), "-- "),
    **dict.fromkeys(("signature", "ms-outlook-mobile-signature", "email-signature", "front-signature"), "-- "),
    **dict.fromkeys(("footer", "email-footer", "disclaimer", "legal", "messagesignaturesection"), "-- "),
    **dict.fromkeys(("divrplyfwdmsg", "yahoo_quoted", "olk_src_body_section"), "--- Original Message ---"),
    **dict.fromkeys(("zmail_extra", "freshdesk_quote", "quoted-text", "protonmail_quote"), "--- Original Message ---"),
}


def is_html(text: str) -> bool:
    """Return whether a text is written in HTML, and does not only mention some tags."""
    if "<" not in text:
        return False
    breaks, has_closing_tag = len(_LINE_BREAK.findall(text)), _CLOSING_TAG.search(text) is not None
    if _STARTS_WITH_TAG.match(text):
        return has_closing_tag or breaks > 0
    # Gmail and many forms start with the first line's text, outside any tag.
    text = text.strip()
    is_all_markup = text.endswith(">") or "\n" not in text or 2 * len(_BREAK_ENDS_LINE.findall(text)) > text.count("\n")
    return breaks + has_closing_tag > 1 and "`" not in text and is_all_markup


def html_to_text(html: str) -> str:
    """Return the text that a reader of the HTML sees. Nothing is fetched."""
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(html.encode(errors="replace") or b" ", parser)
    if root is None:
        return ""
    writer = _TextWriter()
    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        visible = _is_visible(element)
        if event == "end":
            if visible:
                writer.close(element)
            writer.write(element.tail)
        elif visible:
            writer.open(element)
            writer.write(element.text)
        else:
            walk.skip_subtree()
    return writer.text()


class _TextWriter:
    """Collects the lines of a document while its elements open and close."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._pieces: list[str] = []
        self._quote_depth = 0
        self._pre_depth = 0

    def open(self, element: Any) -> None:
        self._break_at(element)
        names = " ".join(element.get(attribute, "") for attribute in ("class", "id", "name")).lower().split()
        # Outlook on the web puts "x_" before the names in a mail that it has displayed.
        if marker := next(filter(None, (_MARKERS.get(name.removeprefix("x_")) for name in names)), None):
            self._end_line()
            self._lines.append("> " * self._quote_depth + marker)
        self._quote_depth += _is_quote(element)
        self._pre_depth += _keeps_line_breaks(element)
        if element.tag == "br":
            self._end_line(even_if_empty=True)
        elif element.tag in ("li", "td", "th"):
            self._pieces.append("- " if element.tag == "li" else " ")

    def close(self, element: Any) -> None:
        self._break_at(element)
        self._quote_depth -= _is_quote(element)
        self._pre_depth -= _keeps_line_breaks(element)

    def write(self, text: str | None) -> None:
        first, *others = (text or "").split("\n") if self._pre_depth else [text or ""]
        self._pieces.append(first)
        for line in others:
            self._end_line(even_if_empty=True)
            self._pieces.append(line)

    def text(self) -> str:
        self._end_line()
        return "\n".join(self._lines).strip()

    def _break_at(self, element: Any) -> None:
        if element.tag in _LINE_TAGS or element.tag in _PARAGRAPH_TAGS:
            self._end_line()
        # Outlook makes a paragraph of every line, and shows it without a margin.
        if element.tag in _PARAGRAPH_TAGS and "Mso" not in element.get("class", ""):
            self._end_line(even_if_empty=True)

    def _end_line(self, even_if_empty: bool = False) -> None:
        pieces, self._pieces = "".join(self._pieces), []
        line = " ".join(pieces.split())
        # A no-break space alone is how several programs write an empty line.
        if line or ((even_if_empty or "\xa0" in pieces) and self._lines and self._lines[-1].strip("> ")):
            self._lines.append("> " * min(self._quote_depth, 20) + line)


def _is_visible(element: Any) -> bool:
    is_hidden = "hidden" in element.attrib or _INVISIBLE_STYLE.search(element.get("style", ""))
    return element.tag not in _INVISIBLE_TAGS and not is_hidden


def _is_quote(element: Any) -> bool:
    """Gmail also indents a paragraph with a blockquote, which it gives no border."""
    return element.tag == "blockquote" and "border:none" not in element.get("style", "").replace(" ", "")


def _keeps_line_breaks(element: Any) -> bool:
    return element.tag == "pre" or "white-space:pre" in element.get("style", "").replace(" ", "")
