import pytest

from shunter.errors import CatalogError
from shunter.labels.names import check_labels

SCENES = ["MATTRESS_COST", "MATTRESS_SIZE", "EMI", "email", "flight_status", "tier1", "cancel_order"]


@pytest.mark.parametrize(
    ("label", "meant"),
    [
        ("MATRESS_COST", "MATTRESS_COST"),
        ("matress costs", "MATTRESS_COST"),
        ("cost mattress", "MATTRESS_COST"),
        ("flight-status", "flight_status"),
        ("flight", "flight_status"),
        ("emial", "email"),
        ("email?", "email"),
        ("nnoe", "none"),
        ("EIM", "EMI"),
        ("flight_status (I think)", "flight_status"),
    ],
)
def test_a_typo_stops_with_the_nearest_scene(label, meant):
    with pytest.raises(CatalogError, match=f"did you mean '{meant}'"):
        check_labels(["email", label], SCENES)


@pytest.mark.parametrize(
    "label",
    [
        *("?", "-", "…", "x", "Not sure", "I don't know", "N/A", "tbd", "customs?", "out of scope", "email / EMI"),
        *("not 100% sure", "ok", "TRUE", "(blank)", "needs review", "2026-01-05 00:00:00", "não sei"),
    ],
)
def test_a_non_answer_makes_no_scene(label):
    with pytest.raises(CatalogError, match="nothing was changed"):
        check_labels([label], SCENES)
    check_labels([label], SCENES, new_scenes=[label])


def test_new_names_and_other_spellings_of_known_ones_pass_but_not_a_typo_of_a_new_name():
    labels = [
        "Mattress cost",
        None,
        "mattress_warranty",
        "tier2",
        "track_order",
        "گمرک",
        "customs",
        "Customs",
        "customs",
    ]
    check_labels(labels, SCENES)
    with pytest.raises(CatalogError, match="did you mean 'customs'"):
        check_labels(["custmos", *labels], SCENES)
