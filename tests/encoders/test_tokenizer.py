import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from shunter.encoders.exported_encoder import TOKENIZER
from shunter.encoders.tokenizer import WordTokenizer, open_tokenizer


@pytest.fixture(scope="module")
def tokenizer(bundle):
    return open_tokenizer(bundle.parts[TOKENIZER], 16)


@settings(derandomize=True, deadline=None)
@given(words=st.lists(st.text(max_size=8), max_size=20))
def test_word_by_word_gives_the_ids_of_the_whole_text(tokenizer, words):
    text = " ".join(words)
    assert WordTokenizer(tokenizer, 16).ids(text) == tokenizer.encode(text).ids


def test_a_tokenizer_whose_tokens_hold_the_space_before_a_word_reads_texts_whole():
    vocabulary = ["<s>", "</s>", *pre_tokenizers.ByteLevel.alphabet()]
    tokenizer = Tokenizer(models.BPE({token: at for at, token in enumerate(vocabulary)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 1), ("<s>", 0))
    assert WordTokenizer(tokenizer, 256).ids("a b") == tokenizer.encode("a b").ids
