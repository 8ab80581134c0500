import shutil
import subprocess
import sys
from pathlib import Path

import celery
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shunter.encoders.prepare import prepare_encoder
from shunter.encoders.vector_store import VectorStore
from shunter.errors import InvalidMessage
from shunter.settings import Settings
from tests.checkouts import SHOP, catalog_with, chooser_for, write_files


def chooser_of(root, **selector):
    return chooser_for(catalog_with(root, **selector))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The checkout is gone by the time anything is decided, as it is on a worker."""
    root = write_files(tmp_path_factory.mktemp("shop"), SHOP)
    layer = chooser_of(root)
    shutil.rmtree(root)
    return layer


@pytest.fixture(scope="module")
def real():
    return chooser_of(Path(celery.__file__).parent)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("fix the typo in the docstring of Signature.clone", "FASTPATH"),
        ("rename the function uuid everywhere it is used", "MULTIAGENT"),
        ("why is it sometimes slow?", "DEEPRESEARCH"),
    ],
)
def test_requests_about_celery_get_their_topologies(real, text, name):
    assert real.choose(text, "shop").name == name


@pytest.mark.parametrize(
    ("text", "name", "why"),
    [
        ("correct the typo in Cart.total", "FASTPATH", "trivial"),
        ("Hi team,\nadd a docstring to check_password", "FASTPATH", "trivial"),
        ("rename check_password", "FASTPATH", "1 file"),
        ("rename Cart to Basket", "SUBAGENT", "2 files"),
        ("rename round_price", "MULTIAGENT", "4 files"),
        ("change the signature of round_price", "MULTIAGENT", "4 files"),
        ("log from cart.py, money.py, login.py and refund.py", "MULTIAGENT", "names 4 files"),
        ("round_price would be clearer as to_cents", "MULTIAGENT", "4 files"),
        ("round_price has to be given the currency as well", "MULTIAGENT", "4 files"),
        ("let round_price hand back a Decimal rather than a float", "MULTIAGENT", "4 files"),
        ("round_price really belongs in shop/billing/", "MULTIAGENT", "4 files"),
        ("round_price deve passar a devolver um inteiro em vez de float", "MULTIAGENT", "4 files"),
        ("Bitte round_price in ein anderes Modul verschieben", "MULTIAGENT", "4 files"),
        ("make round_price quicker on long lists", "FASTPATH", "costs least"),
        ("round_price returns 0 for half a cent, which is wrong", "FASTPATH", "costs least"),
        ("remove round_price", "MULTIAGENT", "4 files"),
        ("delete the function check_password", "SUBAGENT", "1 file"),
        ("remove the unused import in invoice.py", "FASTPATH", "trivial"),
        ("fix the typo in the comment about renaming in round_price", "FASTPATH", "trivial"),
        ("who calls round_price?", "SUBAGENT", "4 files"),
        ("where is the newsletter rendered?", "SUBAGENT", "changes nothing"),
        ("rename floor_price everywhere", "DEEPRESEARCH", "`floor_price` is not in the code"),
        ("the cart is slow", "DEEPRESEARCH", "symptom"),
        ("why does Cart.total sometimes round down?", "DEEPRESEARCH", "cause is not known"),
        ("round every price up across the shop", "MULTIAGENT", "throughout"),
        ("why does Cart.total round down?", "SUBAGENT", "question"),
        ("add support for coupons to Cart.total", "FASTPATH", "costs least"),
        ("add type hints to every file in shop/", "MULTIAGENT", "names 8 files"),
        ("latency spikes every now and then", "DEEPRESEARCH", "symptom"),
        ("is our rounding sound? take a broad look", "DEEPRESEARCH", "open question"),
        ("the invoice is sometimes empty", "DEEPRESEARCH", "symptom"),
        ("make it better", "DEEPRESEARCH", "does not say"),
        ("book a flight to Lisbon", "DEEPRESEARCH", "nothing firm"),
    ],
)
def test_a_choice_explains_itself(shop, text, name, why):
    topology = shop.choose(text, "shop")
    assert topology.name == name
    assert why in topology.why


@pytest.mark.parametrize("text", ["add typo tolerance to the cart", "add a comment section to the newsletter"])
def test_a_feature_that_sounds_like_a_trivial_edit_is_not_one(shop, text):
    assert not shop.choose(text, "shop").settled


def test_a_trivial_edit_to_a_name_lists_its_file_alone(shop):
    assert shop.choose("correct the typo in round_price", "shop").files == ("shop/money.py",)


def test_a_rename_is_planned_from_the_definition_outwards(shop):
    topology = shop.choose("rename round_price", "shop")
    assert (topology.shape, topology.groups[0], topology.vector.d_dep) == ("pipeline", ("shop/money.py",), 2)


def test_the_request_at_the_end_of_a_long_log_is_still_searched(shop):
    topology = shop.choose("INFO tick\n" * 20_000 + "check_password accepts anything", "shop")
    assert topology.files[0] == "shop/login.py"
    assert shop.choose("2024-05-01 12:00:01 tick\n" * 300 + "rename round_price", "shop").name == "MULTIAGENT"


def test_thresholds_come_from_the_catalogue(tmp_path):
    layer = chooser_of(write_files(tmp_path / "repo", SHOP), subagent_files=4, confusion_cost=100)
    assert layer.choose("rename round_price", "shop").name == "SUBAGENT"
    assert layer.choose("fix the crash in Cart.total", "shop").name == "SUBAGENT"


def test_without_a_repository_the_wording_decides(shop):
    texts = ["fix the crash on an empty login form", "use the new logger everywhere", "why is it slow?"]
    chosen = [shop.choose(text, None) for text in texts]
    assert [topology.name for topology in chosen] == ["FASTPATH", "MULTIAGENT", "DEEPRESEARCH"]
    assert all(not topology.files and "No repository" in topology.why for topology in chosen)


def test_an_unknown_repository_is_refused_with_the_known_ones(shop):
    with pytest.raises(InvalidMessage, match="known ones are: shop"):
        shop.choose("fix it", "shoop")


def test_an_empty_repository_has_nothing_firm(tmp_path):
    layer = chooser_of(tmp_path, search=["names", "tree", "reformulations", "expansion", "centrality"])
    assert layer.choose("fix the cart total", "shop").name == "DEEPRESEARCH"


PIECES = [
    "rename",
    "why",
    "Cart.total",
    "shop/",
    "money.py",
    "`",
    '"',
    "_",
    "::",
    ".",
    "\n",
    "İ",
    "用",
    "in",
    "all files",
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4)), st.sampled_from(["", " "]))
def test_any_text_gets_a_whole_and_repeatable_answer(shop, pieces, glue):
    topology = shop.choose(glue.join(pieces), "shop")
    assert topology == shop.choose(glue.join(pieces), "shop")
    assert 0 < topology.confidence <= 1
    assert sorted(file for group in topology.groups for file in group) == sorted(topology.files)
    assert topology.files or topology.name == "DEEPRESEARCH" or "throughout" in topology.why


def test_embeddings_find_code_by_meaning_and_the_store_keeps_only_current_symbols(tmp_path):
    root = write_files(tmp_path / "repo", SHOP)
    encoder = prepare_encoder(catalog_with(root), Settings())
    assert not chooser_of(root).choose("verify credentials", "shop").files
    assert chooser_of(root, search=["embeddings"]).choose("verify credentials", "shop").files[0] == "shop/login.py"

    (root / "shop/login.py").unlink()
    chooser_of(root, search=["embeddings"])
    stored = VectorStore(Settings()).collection("symbols", str(root), encoder).texts()
    assert stored
    assert not any("check_password" in text for text in stored)


def test_deciding_needs_no_parser_and_no_fitting_library():
    code = (
        "import sys, shunter.layers.topology; print({'tree_sitter', 'scipy', 'sklearn', 'chromadb'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
