import json
import time

import numpy as np
import pytest

from shunter.llm.http_client import open_chat
from shunter.settings import Settings
from shunter.topology.query import read_query
from shunter.topology.ranking import agreement, best, fuse
from shunter.topology.tree import Tree
from tests import checkouts
from tests.checkouts import SHOP, index_of
from tests.scripted_llm import Response, ScriptedLlm


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return index_of(tmp_path_factory.mktemp("shop"), SHOP)


def retrieve(index, text, ask_llm=None, **selector):
    found, paths = checkouts.retrieve(index, text, ask_llm, **selector)
    return found, [path.removeprefix("shop/") for path in paths]


@pytest.mark.parametrize(
    ("text", "kind", "first"),
    [
        ("Invoice.total is off by one", "identifier", "billing/invoice.py"),
        ("Cart#total is off by one", "identifier", "cart.py"),
        ("tidy shop.mail.sender", "identifier", "mail/sender.py"),
        ('it fails\n  File "/srv/app/shop/login.py", line 2', "identifier", "login.py"),
        (r"look at C:\work\shop\billing\refund.py", "identifier", "billing/refund.py"),
        ('users see "the invoice 17 has already been paid" in the cart', "exact", "billing/invoice.py"),
        ("who calls round_price?", "dependency", "money.py"),
        ("add a header to the newsletter in shop/mail/", "structural", "mail/templates.py"),
        ("newsletters render badly", "conceptual", "mail/templates.py"),
        ("raise the rate limit", "conceptual", "mail/templates.py"),
        ("deliver messages over SMTP in batches", "conceptual", "mail/sender.py"),
        ("extend the SMTP test", "conceptual", "tests/test_sender.py"),
    ],
)
def test_each_kind_of_query_finds_its_file(index, text, kind, first):
    found, files = retrieve(index, text)
    assert (found.query.kind, files[0]) == (kind, first)


@pytest.mark.parametrize(
    ("text", "reached"),
    [
        ("rename round_price to to_cents", {"money.py", "cart.py", "billing/invoice.py", "billing/refund.py"}),
        ("rename the function parse", {"money.py"}),
        ("rename subtotal", {"cart.py", "billing/invoice.py"}),
        ("rename subtotal in cart.py", {"cart.py"}),
        ("rename shop/cart.py to basket.py", {"cart.py", "billing/invoice.py"}),
        ("move Cart to a new module", {"cart.py", "billing/invoice.py"}),
        ("change what Cart returns and update the callers", {"cart.py", "billing/invoice.py"}),
        ("what does invoice.py depend on?", {"billing/invoice.py", "cart.py", "money.py"}),
    ],
)
def test_a_dependency_query_reaches_the_files_that_must_follow(index, text, reached):
    assert set(retrieve(index, text)[1]) == reached


def test_a_name_in_a_comment_or_a_message_is_no_use_of_it(tmp_path):
    files = {
        "money.py": "def round_price(amount): ...",
        "cart.py": "import money\nprint(f'The total is {money.round_price(1)}')",
        "tests/test_cart.py": "patch('money.round_price')",
        "invoice.py": "'''Call round_price first.'''\n# See round_price.\nraise ValueError('use round_price')",
        "cart.ts": "// Like round_price in Python.",
    }
    reached = retrieve(index_of(tmp_path, files), "rename round_price")[1]
    assert set(reached) == {"money.py", "cart.py", "tests/test_cart.py"}


def test_a_librarys_name_reaches_the_files_that_import_it_and_not_its_namesakes(tmp_path):
    files = {
        "a.py": "from lib import uuid",
        "b.py": "from lib import uuid\nimport pytz",
        "c.py": "def log(uuid):\n    def uuid(): 'Needs no pytz.'",
    }
    index = index_of(tmp_path, files)
    assert sorted(retrieve(index, "rename the function uuid")[1]) == ["a.py", "b.py"]
    assert retrieve(index, "replace pytz with zoneinfo")[1] == ["b.py"]


def test_the_definition_of_a_name_comes_before_a_better_match_of_the_other_words(index):
    assert retrieve(index, "render the newsletter templates in check_password")[1][0] == "login.py"


def test_every_member_of_a_family_means_its_directory(tmp_path):
    stores = [f"stores/{name}.py" for name in ("disk", "redis", "s3", "sql")]
    index = index_of(tmp_path, dict.fromkeys([*stores, "app.py"], "retry = 1"))
    assert sorted(retrieve(index, "add a retry to every file store")[1]) == stores


def test_expansion_adds_the_neighbours_of_a_match(index):
    assert retrieve(index, "refunds", search=[])[1] == ["billing/refund.py"]
    assert retrieve(index, "refunds", search=["expansion"])[1] == ["billing/refund.py", "money.py"]


def test_tree_descent_favours_the_directory_of_the_best_match(tmp_path):
    index = index_of(tmp_path, {"a/x.txt": "tax rule", "b/tax.txt": "tax", "b/y.txt": "tax rule"})
    elsewhere, best_match, beside_it = Tree(index).descend(np.array([1.0, 4.0, 1.0]))
    assert best_match > beside_it > elsewhere


def test_reformulations_favour_the_file_that_most_of_them_find(tmp_path):
    index = index_of(tmp_path, {"tax.txt": "tax", "vat.txt": "vat", "fee.txt": "fee", "z.txt": "tax vat fee"})
    text = "Tax. Vat. Fee"
    assert retrieve(index, text, search=[])[1][-1] == "z.txt"
    assert index.paths[agreement(index, read_query(text, None, checkouts.purposes())).argmax()] == "z.txt"


def test_fusion_prefers_what_both_rankings_like_to_what_one_loves():
    assert best(fuse([np.array([99.0, 2.0, 0.0]), np.array([0.0, 1.0, 99.0])]), 3) == [1, 0, 2]


def ask_through(llm):
    chat = open_chat(Settings(llm_url=llm.url, llm_model="scripted"))
    return lambda system, user, schema: chat.ask(system, user, schema, time.time() + 5)


def test_an_llm_leads_the_search_down_the_tree(tmp_path):
    index = index_of(tmp_path, {f"part{n}/file{m}.py": "x = 1" for n in range(8) for m in range(8)})
    offered = []

    def script(call):
        entries = json.loads(call.user)["entries"]
        offered.append(len(entries))
        return {
            "choices": [999, *(int(n) for n, entry in entries.items() if entry.startswith(("part5/:", "part5/file3")))]
        }

    with ScriptedLlm(script) as llm:
        assert retrieve(index, "customers are charged twice", ask_through(llm))[1] == ["part5/file3.py"]
        retrieve(index, "tidy part1/file1.py", ask_through(llm))
    assert offered == [8, 8]


@pytest.mark.parametrize("reply", [Response(status=400), "no JSON here", {"choices": "all"}, {"choices": [True, [1]]}])
def test_search_goes_on_without_an_llm_that_fails(index, reply):
    with ScriptedLlm(lambda call: reply) as llm:
        assert retrieve(index, "deliver messages", ask_through(llm)) == retrieve(index, "deliver messages")
