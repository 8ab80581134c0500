from shunter.catalog.model import Config
from shunter.encoders.runtime import shared_encoder
from shunter.kinds import classifier
from shunter.kinds.classifier import STANCES, Classifier

SENTENCES = ["don't foo it", "leave the foo as it is for now", "foo", "don't foo it", "on second thought, skip that"]


def test_a_sentence_is_classified_alike_alone_in_a_batch_and_when_the_cache_is_full(bundle, monkeypatch):
    def fresh():
        return Classifier(STANCES, bundle.parts, Config(), shared_encoder(bundle))

    alone = [fresh().probabilities(sentence) for sentence in SENTENCES]
    assert fresh().classify(SENTENCES) == alone
    monkeypatch.setattr(classifier, "_CACHE_SIZE", 2)
    small = fresh()
    assert small.classify(SENTENCES) == [small.probabilities(sentence) for sentence in SENTENCES] == alone
