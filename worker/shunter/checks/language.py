"""Whether the encoder reads the examples' language. A tokenizer keeps whole the words that its model knows."""

import re
from collections.abc import Sequence

from shunter.catalog.model import Catalog
from shunter.encoders.runtime import Encoder
from shunter.text import clean, quoted

_ENGLISH = "yesterday the wonderful insurance became available"
_OTHER_LANGUAGES = "obrigado gracias danke спасибо سلام"
# Under an English vocabulary, 80% of MASSIVE's Portuguese training texts reach this, and 1 to 2% of English ones.
_TOKENS_PER_UNKNOWN_WORD = 1.5
# In a shorter text one rare name is enough to reach it.
_MIN_WORDS = 3
# The share of all examples, or of one scene's, from which the language matters. Well above those 2%.
_SHARE_OF_ALL, _SHARE_OF_SCENE = 0.15, 0.5
_MIN_TEXTS = 3

_WORD = re.compile(r"[^\W\d_]+")
_BEYOND_LATIN = re.compile("[^\x00-\u024f\u1e00-\u1eff]")


def unread_scenes(catalog: Catalog, encoder: Encoder) -> list[str]:
    if _unknown([_ENGLISH], encoder) or not _unknown([_OTHER_LANGUAGES], encoder):
        return []
    unread = [(scene, texts) for scene in catalog.scenes if (texts := _unknown(scene.examples, encoder))]
    total = sum(len(scene.examples) for scene in catalog.scenes)
    if sum(len(texts) for _, texts in unread) < max(_MIN_TEXTS, _SHARE_OF_ALL * total):
        unread = [
            (scene, texts)
            for scene, texts in unread
            if len(texts) >= max(_MIN_TEXTS, _SHARE_OF_SCENE * len(scene.examples))
        ]
    return [
        f"{scene.name}: about {len(texts):,} of {len(scene.examples):,}, such as {quoted(texts[0])}"
        for scene, texts in sorted(unread, key=lambda item: -len(item[1]))
    ]


def _unknown(texts: Sequence[str], encoder: Encoder) -> list[str]:
    """The texts whose words are mostly in another script, or fall into pieces."""
    words = [_WORD.findall(clean(text).lower()) for text in texts]
    framing, *lengths = map(len, encoder.tokenize(["", *map(" ".join, words)]))
    return [
        text
        for text, own, length in zip(texts, words, lengths, strict=True)
        if 2 * sum(_BEYOND_LATIN.search(word) is not None for word in own) > len(own)
        or (len(own) >= _MIN_WORDS and length - framing >= _TOKENS_PER_UNKNOWN_WORD * len(own))
    ]
