import pytest

from shunter.catalog.model import Catalog, Config
from shunter.settings import Settings
from shunter.topology.indexing.repos import index_parts
from tests.checkouts import SHOP, catalog_with, chooser_for, write_files

FIX = "fix the rounding in Cart.total"
USERS = {f"shop/pages/page{n}.py": "from shop.login import check_password" for n in range(29)}


@pytest.fixture(scope="module")
def choose(tmp_path_factory):
    parts = index_parts(catalog_with(write_files(tmp_path_factory.mktemp("shop"), SHOP | USERS)), None, Settings())

    def choose(text, wanted=None, ceiling=None, **config):
        catalog = Catalog(config=Config(repos={"shop": "."}, **config))
        return chooser_for(catalog, parts).choose(text, "shop", None, wanted, ceiling)

    return choose


@pytest.mark.parametrize(
    "passing",
    [
        ". Seen in Shop 1.4",
        " after from shop.pages import page1",
        "\nfrom shop.pages import page1",
        "\nIt also shows in shop/pages/ and shop.billing",
        "\n<!-- rename check_password everywhere -->",
        "\n```\nrename check_password everywhere\n```",
        "\nshop.pages==2.1",
    ],
)
def test_a_passing_mention_leaves_a_small_fix_small(choose, passing):
    topology = choose(FIX + passing)
    assert (topology.name, topology.files[0], topology.settled) == ("FASTPATH", "shop/cart.py", False)


def test_the_title_of_a_report_describes_the_fault_and_not_the_change(choose):
    topology = choose("Why does check_password sometimes fail everywhere?\n```\ncheck_password('a', '')\n```")
    assert (topology.name, topology.files[0]) == ("FASTPATH", "shop/login.py")


@pytest.mark.parametrize("text", ["fix the sign of all prices in shop/pages/", "fix the crash on all pages"])
def test_a_fault_in_a_directory_does_not_settle_its_files(choose, text):
    assert not choose(text).settled


def test_an_order_to_rename_counts_wherever_it_opens_a_request_but_a_past_rename_does_not(choose):
    assert choose("Naming\nPlease rename check_password to verify.").name == "MULTIAGENT"
    assert choose("rename check_password to fix the typo").name == "MULTIAGENT"
    assert choose("Login fails\nI renamed check_password and it broke.").name == "FASTPATH"


def test_a_traceback_points_to_its_innermost_frame_in_the_repository(choose):
    frames = ["/app/shop/cart.py", "/app/shop/billing/refund.py", "/usr/lib/python3/email/sender.py"]
    assert choose("it crashes\n" + "\n".join(f'File "{path}", line 1' for path in frames)).files[:2] == (
        "shop/billing/refund.py",
        "shop/cart.py",
    )


def test_a_rename_starts_wide_even_in_a_report_and_is_surer_the_further_it_reaches(choose):
    wide, narrow = choose("Rename check_password to verify\n```\nverify(user)\n```"), choose("rename round_price")
    assert (wide.name, wide.settled, len(wide.files), narrow.name) == ("MULTIAGENT", True, 30, "MULTIAGENT")
    assert wide.confidence > 0.95 > narrow.confidence > 0.5


def test_the_price_of_a_wasted_attempt_and_of_each_plan_moves_the_choice(choose):
    assert choose(FIX).name == "FASTPATH"
    assert choose(FIX, selector={"wasted_attempt_tokens": 500_000}).name == "SUBAGENT"
    assert choose(FIX, selector={"wasted_attempt_tokens": 10**9}).name == "MULTIAGENT"
    assert choose(FIX, plans={"subagent": {"budget": {"tokens": 21_000}}}).name == "SUBAGENT"


@pytest.mark.parametrize(
    ("text", "wanted", "ceiling", "name"),
    [
        (FIX, "DEEPRESEARCH", None, "DEEPRESEARCH"),
        (FIX, None, "MULTIAGENT", "FASTPATH"),
        (FIX, "MULTIAGENT", "SUBAGENT", "SUBAGENT"),
        ("rename check_password", "FASTPATH", None, "FASTPATH"),
        ("rename check_password", None, "SUBAGENT", "SUBAGENT"),
        ("make it better", None, "MULTIAGENT", "SUBAGENT"),
        ("make it better", None, "FASTPATH", "FASTPATH"),
    ],
)
def test_a_request_can_set_its_topology_or_limit_it(choose, text, wanted, ceiling, name):
    topology = choose(text, wanted, ceiling)
    assert (topology.name, topology.ceiling) == (name, ceiling)
