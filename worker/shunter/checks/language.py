"""Checking that the encoder reads the examples' language and symbols."""

from shunter.catalog.model import Catalog
from shunter.encoders.language import foreign_texts, is_other_script
from shunter.encoders.protocol import Encoder
from shunter.encoders.readable import unreadable_texts
from shunter.text import quoted

# Warn when this share of all examples, or of one scene's, is in another language. English ones reach 2%.
_SHARE_OF_ALL = 0.15
_SHARE_OF_SCENE = 0.5
_MIN_TEXTS = 3


def non_english_scenes(catalog: Catalog, encoder: Encoder) -> list[str]:
    """Describe each scene with many examples in another language, if the encoder reads only English.

    One example in another script is enough: to such an encoder, all texts in that script are alike.
    """
    affected = [(scene, texts) for scene in catalog.scenes if (texts := foreign_texts(scene.examples, encoder))]
    total = sum(len(scene.examples) for scene in catalog.scenes)
    if sum(len(texts) for _, texts in affected) < max(_MIN_TEXTS, _SHARE_OF_ALL * total):
        affected = [
            (scene, texts)
            for scene, texts in affected
            if len(texts) >= max(_MIN_TEXTS, _SHARE_OF_SCENE * len(scene.examples)) or any(map(is_other_script, texts))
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
