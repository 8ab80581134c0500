"""Checking that the encoder reads the examples' language and symbols.

A tokenizer splits words of a language that its model does not know into many more tokens, so the count gives it away.
"""

import re
from collections.abc import Sequence

from shunter.catalog.model import Catalog
from shunter.encoders.protocol import Encoder
from shunter.encoders.readable import unreadable_texts
from shunter.text import clean, quoted

_ENGLISH = "yesterday the wonderful insurance became available"
_OTHER_LANGUAGES = "obrigado gracias danke спасибо سلام"
# Under an English vocabulary, 80% of MASSIVE's Portuguese training texts reach this, and 1 to 2% of English ones.
_TOKENS_PER_UNKNOWN_WORD = 1.5
# In a shorter text one rare name is enough to reach it.
_MIN_WORDS = 3
# Warn when this share of all examples, or of one scene's, is in another language. Both are well above those 2%.
_SHARE_OF_ALL, _SHARE_OF_SCENE = 0.15, 0.5
_MIN_TEXTS = 3

_WORD = re.compile(r"[^\W\d_]+")
_BEYOND_LATIN = re.compile("[^\x00-\u024f\u1e00-\u1eff]")


def non_english_scenes(catalog: Catalog, encoder: Encoder) -> list[str]:
    """Describe each scene with many examples in another language, if the encoder reads only English.

    One example in another script is enough: to such an encoder, all texts in that script are alike.
    """
    if _unknown_language([_ENGLISH], encoder) or not _unknown_language([_OTHER_LANGUAGES], encoder):
        return []
    affected = [(scene, texts) for scene in catalog.scenes if (texts := _unknown_language(scene.examples, encoder))]
    total = sum(len(scene.examples) for scene in catalog.scenes)
    if sum(len(texts) for _, texts in affected) < max(_MIN_TEXTS, _SHARE_OF_ALL * total):
        affected = [
            (scene, texts)
            for scene, texts in affected
            if len(texts) >= max(_MIN_TEXTS, _SHARE_OF_SCENE * len(scene.examples)) or any(map(_is_other_script, texts))
        ]
    return [
        f"{scene.name}: about {len(texts):,} of {len(scene.examples):,}, such as {quoted(texts[0])}"
        for scene, texts in sorted(affected, key=lambda item: -len(item[1]))
    ]


def unreadable_examples(catalog: Catalog, encoder: Encoder) -> list[str]:
    """Describe each scene, and the rejects, with texts that are mostly outside the encoder's vocabulary."""
    unreadable = unreadable_texts(catalog, encoder)
    groups = [*((scene.name, scene.examples) for scene in catalog.scenes), ("rejects", catalog.rejects)]
    affected = [(name, len(texts), [text for text in texts if text in unreadable]) for name, texts in groups]
    return [
        f"{name}: {len(texts):,} of {total:,}, such as {quoted(texts[0])}"
        for name, total, texts in sorted(affected, key=lambda item: -len(item[2]))
        if texts
    ]


def _unknown_language(texts: Sequence[str], encoder: Encoder) -> list[str]:
    """Return the texts whose words are mostly not in Latin script, or are split into many tokens."""
    words = [_WORD.findall(clean(text).lower()) for text in texts]
    special_tokens, *lengths = map(len, encoder.tokenize(["", *map(" ".join, words)]))
    return [
        text
        for text, text_words, length in zip(texts, words, lengths, strict=True)
        if _is_other_script(text)
        or (len(text_words) >= _MIN_WORDS and length - special_tokens >= _TOKENS_PER_UNKNOWN_WORD * len(text_words))
    ]


def _is_other_script(text: str) -> bool:
    """Return whether most words of a text are not in Latin script."""
    words = _WORD.findall(clean(text))
    return 2 * sum(_BEYOND_LATIN.search(word) is not None for word in words) > len(words)
