"""Turning an HTML mail into the plain text that its program would have sent, with `>` before quoted lines."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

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
_DECLARATION = re.compile(r"(?:^|;)\s*+([\w-]++)\s*+:\s*+([^;!\s]*+)")
_ZERO = re.compile(r"0(?![.\d])")
# libxml2 searches all open elements at each tag. It gets the text in chunks, and starts afresh if too many are open.
_CHUNK = re.compile(r".{1,1000}[^<]*", re.DOTALL)
_MAX_OPEN_ELEMENTS = 256
_MAX_QUOTE_DEPTH = 20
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
    writer = _TextWriter()
    # A tree would lack what follows </html> and what is nested very deep, so the parser only reports its events.
    parser = etree.HTMLParser(encoding="utf-8", target=writer, huge_tree=True)
    for chunk in _CHUNK.findall(html):
        if len(writer.open_elements) > _MAX_OPEN_ELEMENTS:
            parser.close()
        parser.feed(chunk.encode(errors="replace"))
    return str(parser.close()) if html else ""


@dataclass(frozen=True, slots=True)
class _Element:
    """How the text inside an element is shown, given the elements around it."""

    is_visible: bool = True
    quote_depth: int = 0
    keeps_line_breaks: bool = False
    is_paragraph: bool = False
    is_block: bool = False

    def child(self, tag: str, attributes: Mapping[str, str]) -> "_Element":
        style = dict(_DECLARATION.findall(attributes.get("style", "").lower()))
        is_hidden = tag in _INVISIBLE_TAGS or "hidden" in attributes or _hides(style)
        # Gmail also indents a paragraph with a blockquote, which it gives no border.
        is_quote = tag == "blockquote" and style.get("border") != "none"
        return _Element(
            is_visible=self.is_visible and not is_hidden,
            quote_depth=min(self.quote_depth + is_quote, _MAX_QUOTE_DEPTH),
            keeps_line_breaks=self.keeps_line_breaks or tag == "pre" or style.get("white-space", "").startswith("pre"),
            # Outlook makes a paragraph of every line, and shows it without a margin.
            is_paragraph=tag in _PARAGRAPH_TAGS and "Mso" not in attributes.get("class", ""),
            is_block=tag in _LINE_TAGS or tag in _PARAGRAPH_TAGS,
        )


def _hides(style: Mapping[str, str]) -> bool:
    if style.get("display") == "none" or style.get("visibility") == "hidden" or _ZERO.match(style.get("opacity", "")):
        return True
    return style.get("overflow") == "hidden" and _ZERO.match(style.get("max-height", "")) is not None


class _TextWriter:
    """A target for lxml's parser that collects the lines of a document."""

    def __init__(self) -> None:
        self.open_elements = [_Element()]
        self._lines: list[str] = []
        self._pieces: list[str] = []

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        element = self.open_elements[-1].child(tag, attributes)
        if element.is_visible:
            self._break_at(element)
            self._mark(attributes)
            if tag == "br":
                self._end_line(even_if_empty=True)
            elif tag in ("li", "td", "th"):
                self._pieces.append("- " if tag == "li" else " ")
        self.open_elements.append(element)

    def end(self, tag: str) -> None:
        if self.open_elements[-1].is_visible:
            self._break_at(self.open_elements[-1])
        if len(self.open_elements) > 1:
            self.open_elements.pop()

    def data(self, text: str) -> None:
        element = self.open_elements[-1]
        if not element.is_visible:
            return
        first, *others = text.split("\n") if element.keeps_line_breaks else [text]
        self._pieces.append(first)
        for line in others:
            self._end_line(even_if_empty=True)
            self._pieces.append(line)

    def close(self) -> str:
        self._end_line()
        del self.open_elements[1:]
        return "\n".join(self._lines).strip()

    def _mark(self, attributes: Mapping[str, str]) -> None:
        """Write the line that starts a signature or a quote in plain text, if the element's names say it is one."""
        names = " ".join(attributes.get(attribute, "") for attribute in ("class", "id", "name")).lower().split()
        for name in names:
            # Outlook on the web puts "x_" before the names in a mail that it has displayed.
            if marker := _MARKERS.get(name.removeprefix("x_")):
                self._end_line()
                self._add_line(marker)
                return

    def _break_at(self, element: _Element) -> None:
        if element.is_block:
            self._end_line()
        if element.is_paragraph:
            self._end_line(even_if_empty=True)

    def _end_line(self, even_if_empty: bool = False) -> None:
        pieces = "".join(self._pieces)
        self._pieces.clear()
        line = " ".join(pieces.split())
        if line == "--" and pieces[-1].isspace():
            # The space tells a mail program's delimiter of a signature from typed dashes.
            line = "-- "
        # A no-break space alone is how several programs write an empty line.
        if line or ((even_if_empty or "\xa0" in pieces) and self._lines and self._lines[-1].strip("> ")):
            self._add_line(line)

    def _add_line(self, line: str) -> None:
        self._lines.append("> " * self.open_elements[-1].quote_depth + line)
