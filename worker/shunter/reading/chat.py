"""Removing the markup that Slack, Teams, Discord, Google Chat and Jira put into a message."""

import re
from html import unescape

from shunter.reading.markup import is_html

# With Discord's own emoji, which are written as mentions are.
_MENTION = re.compile(
    r"(?:<at(?: [^<>]{0,100})?>[^<>]{0,200}</at>"
    r"|<span [^<>]{0,100}schema\.skype\.com/Mention[^<>]{0,100}>[^<>]{0,200}</span>"
    r"|\[~accountid:[\w:-]{1,128}\]|<a?:\w{2,32}:\d{15,22}>"
    r"|<(?:@[!&]?|users/|!subteam\^|!(?=here|channel|everyone))\w{1,40}(?:\|[^<>]{0,200})?>)"
    r"[,:]?(?:[ \xa0]|&nbsp;)*"
)
# Slack writes a channel as <#C123|billing>, and a link as <https://example.com|its text>.
_LABELLED_LINK = re.compile(r"<(?:#|https?://|mailto:|tel:|!date\^)[^<>|\n]{1,2000}\|([^<>]{0,200})>")
# Slack escapes the mark of a quote, which needs no space after it. ">500" is no quote.
_ESCAPED_QUOTE = re.compile(r"^(?:&gt;){1,3} ?(?!\d)", re.MULTILINE)


def without_chat_markup(text: str) -> str:
    """Return a message without its mentions, and with links and quotes as they were typed. Other text is unchanged."""
    if "<" not in text and "&gt;" not in text and "[~" not in text:
        return text
    plain = _LABELLED_LINK.sub(r"\1", _MENTION.sub("", text))
    if not is_html(plain):
        plain = _ESCAPED_QUOTE.sub("> ", plain)
        if plain != text:
            plain = unescape(plain).strip()
    return plain or text
