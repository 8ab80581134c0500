import pytest

from shunter.catalog.loader import load_catalog
from shunter.catalog.samples import sample_folder
from shunter.checks.inspection import inspect_catalog
from shunter.compile.build import compile_catalog
from shunter.router import Router
from shunter.settings import Settings

# The software sample has the multilingual encoder, which takes long to export.
pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["logistics", "software"])
def test_a_sample_has_ten_examples_a_scene_and_no_warnings(name):
    catalog = load_catalog(sample_folder(name))
    assert [len(scene.examples) >= 10 for scene in catalog.scenes] == [True] * 5
    assert inspect_catalog(catalog, Settings()) == []


def test_portuguese_requests_reach_their_scenes_by_meaning():
    requests = {
        "implementar validação de CPF no formulário de registro": "user/registration",
        "o carrinho de compras esvazia sozinho": "order/cart",
        "ativar autenticação por dois fatores": "user/authentication",
    }
    router = Router(compile_catalog(load_catalog(sample_folder("software")), Settings()))
    decisions = router.route_many(list(requests))
    assert [(one.scene, one.layer) for one in decisions] == [(scene, "fuzzy") for scene in requests.values()]
