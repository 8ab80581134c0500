"""The texts here are model-written."""

from itertools import product

import pytest

from shunter.catalog.model import Catalog, Scene
from shunter.compile.build import compile_trial
from shunter.compile.saved_calibration import CALIBRATION_FILE, calibration_json, choose_gate
from shunter.evaluation.folds import make_folds
from shunter.layers.gate import Gate
from shunter.router import Router
from shunter.settings import Settings
from shunter.training.fit import FittedFuzzy
from shunter.training.near_duplicates import connect, near_duplicate_keys, thin_templates

FORMS = ["book me a room in {} for {}", "is a hotel in {} free on {}", "reserve two beds near {} from {}"]
SLOTS = list(product(["Rome", "Oslo", "Lima", "Doha", "Kyiv", "Pune"], ["Monday", "Friday", "Sunday", "Easter"]))
BOOKINGS = [form.format(*slots) for form in FORMS for slots in SLOTS]


@pytest.mark.parametrize(
    ("one", "other", "together"),
    [
        ("Where is order 12?", "where is ORDER 9911", True),
        ("please send the invoice to Ana", "please send the invoice to Omar", True),
        ("send the invoice to Ana", "please send the invoice to Ana", True),
        ("what is the price", "what is the warranty", False),
        ("please send the invoice to Ana", "please send the parcel to Omar", False),
        ("👍", "👎", False),
    ],
)
def test_texts_that_differ_in_one_word_of_many_are_near_duplicates(one, other, together):
    assert (len(set(connect(map(near_duplicate_keys, [one, other])))) == 1) == together


def test_a_filled_in_template_counts_once_and_written_examples_all_count(logistics):
    written = list(logistics.by_name["quoting"].examples)
    bookings, kept = thin_templates([BOOKINGS, written])
    assert (sorted(text.split()[0] for text in bookings), kept) == (["book", "is", "reserve"], written)


def test_a_template_keeps_its_copies_where_the_words_filled_in_tell_scenes_apart():
    fruit = "apples pears plums figs dates limes lemons grapes melons cherries kiwis mangoes"
    scenes = [[f"I want to buy {thing}" for thing in things.split()] for things in (fruit, "nails saws drills")]
    assert thin_templates(scenes) == scenes


def test_a_templated_scene_does_not_loosen_the_gate(logistics, home):
    def cutoff(examples):
        catalog = Catalog(scenes=[*logistics.scenes, Scene(name="hotel", examples=examples)])
        return Router(compile_trial(catalog, Settings())).gate.cutoff

    assert cutoff(BOOKINGS) == pytest.approx(cutoff(BOOKINGS[::25]), abs=0.03)


def test_the_release_s_certificate_lapses_for_a_templated_catalogue(tmp_path):
    catalog = Catalog(folder=tmp_path, scenes=[Scene(name="hotel", examples=BOOKINGS)])
    saved = calibration_json(catalog, "encoder", Gate("certified", 0.03, 0.7))

    def gate(text):
        (tmp_path / CALIBRATION_FILE).write_text(text)
        return choose_gate(catalog, FittedFuzzy({}, 0.8, 0.3), "encoder", saved=True)

    assert gate(saved).status == "certified"
    assert "scoring code changed" in gate(saved.replace('"templates"', "")).warning


def test_eval_holds_out_all_the_copies_of_a_template_together():
    folds = make_folds(Catalog(scenes=[Scene(name="hotel", examples=BOOKINGS)]), BOOKINGS[::10])
    assert [(len(fold), len({words.split()[0] for words in fold})) for fold in folds] == [(24, 1)] * 3
