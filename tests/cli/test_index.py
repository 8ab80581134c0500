import json

from tests.checkouts import SHOP, write_files


def catalog_folder(tmp_path, repos):
    return write_files(tmp_path / "catalog", {"catalog.yaml": f"format: 1\nrepos: {repos}\n"})


def test_index_reports_what_it_parsed_and_route_uses_it(cli, tmp_path):
    write_files(tmp_path / "shop", SHOP)
    folder = catalog_folder(tmp_path, "{shop: ../shop}")
    assert "shop: 10 files (10 parsed now), 12 symbols, 4 edges" in cli("index", "--catalog", folder).out
    write_files(tmp_path / "shop", {"shop/tax.py": "def add_vat(): ..."})
    assert "11 files (1 parsed now)" in cli("index", "--catalog", folder).out

    routed = cli("route", "fix the typo in add_vat", "--catalog", folder, "--repo", "shop", "--json")
    topology = json.loads(routed.out)["topology"]
    assert (topology["name"], topology["files"][0]) == ("FASTPATH", "shop/tax.py")


def test_a_missing_checkout_is_an_error_that_says_where_it_was_sought(cli, tmp_path):
    result = cli("index", "--catalog", catalog_folder(tmp_path, "{shop: ../gone}"))
    assert result.code == 2
    assert str(tmp_path / "gone") in result.err


def test_a_catalogue_without_repositories_is_told_how_to_add_one(cli, logistics):
    result = cli("index", "--catalog", logistics.folder)
    assert result.code == 2
    assert "repos:" in result.err
