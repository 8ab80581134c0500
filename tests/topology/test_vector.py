from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shunter.messages import ComplexityVector
from shunter.topology.vector import MAX_GROUPS, divide, measure
from tests.checkouts import SHOP, index_of


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return index_of(tmp_path_factory.mktemp("shop"), SHOP)


def numbers(index, *names):
    return [index.paths.index(f"shop/{name}.py") for name in names]


def test_the_vector_describes_the_subgraph(index):
    files = numbers(index, "billing/invoice", "cart", "money")
    assert measure(index, files, []) == ComplexityVector(d_dep=2, n_f=3, n_s=6, h_t=4, rho_x=0.667)


def test_a_named_symbol_stands_for_its_file(index):
    vector = measure(index, numbers(index, "cart"), index.symbols_named["total"])
    assert vector == ComplexityVector(d_dep=0, n_f=1, n_s=1, h_t=4, rho_x=0)


def test_a_cycle_is_walked_once(index):
    assert measure(replace(index, imports=[[1], [2], [0, 3], []]), range(4), []).d_dep == 3


def test_files_that_depend_on_each_other_make_a_pipeline_and_others_a_swarm(index):
    cart, money, login = numbers(index, "cart", "money", "login")
    assert divide(index, [cart, money]) == ([[money], [cart]], "pipeline")
    assert divide(index, [cart, login]) == ([[cart], [login]], "swarm")


@settings(derandomize=True, deadline=None)
@given(
    st.integers(1, 14).flatmap(lambda n: st.lists(st.lists(st.integers(0, n - 1), max_size=3), min_size=n, max_size=n))
)
def test_every_file_is_in_one_group_and_never_before_what_it_depends_on(index, imports):
    groups, _ = divide(replace(index, imports=imports), range(len(imports)))
    place = {file: number for number, group in enumerate(groups) for file in group}
    assert sorted(file for group in groups for file in group) == list(range(len(imports)))
    assert len(groups) <= MAX_GROUPS
    assert all(place[target] <= place[file] for file, targets in enumerate(imports) for target in targets)
