from fractions import Fraction
from itertools import permutations

from hypothesis import given, settings
from hypothesis import strategies as st

from shunter.messages import DIMENSIONS, Budget
from shunter.plans.verify import BudgetNode, violation


@st.composite
def graphs(draw):
    """Amounts are small and mostly in one dimension, so that sound and unsound graphs are both common."""
    names = list("abcde"[: draw(st.integers(1, 5))])
    dimension = draw(st.sampled_from(DIMENSIONS))
    unit = 0.1 if dimension == "seconds" else 1
    nodes = {}
    for place, name in enumerate(names):
        budget = draw(st.integers(0, 3 * (len(names) - place)))
        cost = draw(st.integers(0, 2))
        children = tuple(later for later in names[place + 1 :] if draw(st.integers(0, 3)) == 3)
        after = tuple(other for other in names if draw(st.integers(0, 7)) == 7)
        amounts = [Budget(**{dimension: round(amount * unit, 1)}) for amount in (budget, cost)]
        nodes[name] = BudgetNode(*amounts, children, after)
    return nodes


def overdrawn(nodes):
    def exact(budget, dimension):
        return Fraction(str(getattr(budget, dimension)))

    return {
        dimension
        for node in nodes.values()
        for dimension in DIMENSIONS
        if exact(node.cost, dimension) + sum(exact(nodes[child].budget, dimension) for child in node.children)
        > exact(node.budget, dimension)
    }


def can_be_ordered(nodes):
    edges = [(other, name) for name, node in nodes.items() for other in node.children + node.after]
    return any(all(order.index(a) < order.index(b) for a, b in edges) for order in permutations(nodes))


@settings(derandomize=True, deadline=None, max_examples=400)
@given(graphs())
def test_verification_agrees_with_trying_every_order_and_summing_every_node(nodes):
    found = violation(nodes)
    if overdrawn(nodes):
        assert found.split(":")[0] in overdrawn(nodes)
    elif can_be_ordered(nodes):
        assert found is None
    else:
        assert found.startswith("cycle")


def test_a_dependency_that_does_not_exist_is_named():
    assert violation({"a": BudgetNode(Budget(), Budget(), after=("b",))}) == "a waits for b, which does not exist"


def test_a_chain_deeper_than_the_call_stack_is_verified():
    chain = {str(n): BudgetNode(Budget(calls=n), Budget(calls=1), (str(n - 1),)) for n in range(1, 3000)}
    assert violation({"0": BudgetNode(Budget(), Budget()), **chain}) is None
