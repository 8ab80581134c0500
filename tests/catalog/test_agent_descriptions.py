import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from shunter.catalog.import_sources import read_imports
from shunter.catalog.importer import import_into
from shunter.catalog.loader import load_catalog, read_sources
from shunter.errors import CatalogError

REFUND = {"id": "refund", "name": "Refunds", "description": "Pays money back", "tags": [], "examples": ["refund me"]}
INVOICE = {"id": "invoice", "name": "Invoices", "description": "Sends copies of invoices", "tags": []}
MCP = {"name": "get_weather", "description": "Gives the forecast", "inputSchema": {"type": "object"}}
FUNCTION = {"name": "get_weather", "description": "Gives the forecast", "parameters": {"type": "object"}}


def card(*skills, name="Billing", url="http://127.0.0.1:9/a2a"):
    interfaces = [{"url": "127.0.0.1:9", "protocolBinding": "GRPC"}, {"url": url, "protocolBinding": "JSONRPC"}]
    return {"name": name, "description": "Money", "supportedInterfaces": interfaces, "skills": list(skills)}


@pytest.fixture
def run(tmp_path):
    def run(content, name="agent.json"):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
        result = import_into(read_imports([tmp_path / name]), tmp_path / "desk")
        return load_catalog(tmp_path / "desk"), result

    return run


def described(catalog):
    return {scene.name: scene.description for scene in catalog.scenes}


def test_each_skill_of_a_card_becomes_a_scene_that_delivers_to_its_agent(run):
    catalog, _ = run(card(REFUND, INVOICE))
    assert described(catalog) == {"invoice": "Sends copies of invoices", "refund": "Pays money back"}
    assert catalog.by_name["refund"].examples == ("refund me",)
    assert {(scene.deliver, scene.url) for scene in catalog.scenes} == {("a2a", "http://127.0.0.1:9/a2a")}


def test_a_card_of_the_earlier_protocol_gives_its_one_url(run):
    catalog, _ = run({"name": "Billing", "url": "http://127.0.0.1:9/", "skills": [INVOICE]})
    assert catalog.scenes[0].url == "http://127.0.0.1:9/"


def test_the_same_card_changes_nothing_and_a_changed_one_updates_its_scenes(run, tmp_path):
    run(card(REFUND, INVOICE))
    file = tmp_path / "desk/scenes/refund.yaml"
    file.write_text(file.read_text() + "keywords: [chargeback]  # ours\ngenerated: [money back please]\n")
    before = read_sources(tmp_path / "desk")
    run(card(REFUND, INVOICE))
    assert read_sources(tmp_path / "desk") == before

    catalog, result = run(card(REFUND | {"description": "Refunds and credits"}, url="http://127.0.0.1:10/"))
    (scene,) = catalog.scenes
    assert (scene.description, scene.url) == ("Refunds and credits", "http://127.0.0.1:10/")
    assert (scene.keywords, scene.examples, scene.generated) == (("chargeback",), ("refund me",), ())
    assert result.updated_scenes == ["refund"]
    assert "no longer has the skill 'invoice'" in result.notes[0]
    assert (tmp_path / "desk/scenes/invoice.yaml.off").exists()


def test_an_example_that_a_card_moves_or_drops_goes_and_the_users_own_stay(run, tmp_path):
    run(card(REFUND | {"examples": ["refund me", "bill me again", "pay up"]}, INVOICE))
    run("text,scene\nmoney back,refund\n", "rows.csv")
    changed = card(REFUND, INVOICE | {"examples": ["bill me again"]})
    catalog, result = run(changed)
    assert [scene.examples for scene in catalog.scenes] == [("bill me again",), ("refund me", "money back")]
    assert result.updated_scenes == ["refund"]
    before = read_sources(tmp_path / "desk")
    run(changed)
    assert read_sources(tmp_path / "desk") == before
    assert run(card(REFUND, INVOICE))[0].by_name["invoice"].examples == ()


def test_a_skill_that_comes_and_goes_does_not_overwrite_its_earlier_file(run, tmp_path):
    run(card(REFUND, INVOICE))
    run("text,scene\nour own example,invoice\n", "rows.csv")
    for skills in ([REFUND], [REFUND, INVOICE], [REFUND]):
        run(card(*skills))
    assert "our own example" in (tmp_path / "desk/scenes/invoice.yaml.off").read_text()


def test_a_list_of_cards_gives_the_skills_of_each(run):
    catalog, _ = run([card(REFUND), card(INVOICE, name="Shop", url="http://127.0.0.1:10/")])
    assert {scene.name: scene.card for scene in catalog.scenes} == {"refund": "Billing", "invoice": "Shop"}


def test_a_tool_without_a_description_is_described_by_its_name(run):
    assert described(run([{"name": "send_email", "inputSchema": {}}])[0]) == {"send_email": "send email"}


def test_another_agent_cannot_take_over_a_skill_by_its_id(run):
    run(card(REFUND))
    with pytest.raises(CatalogError, match="is a skill of 'Billing'"):
        run(card(REFUND, name="Shop", url="http://127.0.0.1:10/"))


def test_a_card_is_fetched_from_its_url_or_from_the_agents_address(tmp_path):
    for place in (".well-known/agent-card.json", "older/.well-known/agent.json", "registry/billing"):
        (tmp_path / place).parent.mkdir(parents=True)
        (tmp_path / place).write_text(json.dumps(card(INVOICE)))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        base = f"http://127.0.0.1:{server.server_port}"
        for path in ("", "/", "/.well-known/agent-card.json", "/older", "/registry/billing"):
            assert read_imports([base + path]).descriptions == {"invoice": "Sends copies of invoices"}
        with pytest.raises(CatalogError, match="answered 404"):
            read_imports([f"{base}/other"])
        server.shutdown()
    with pytest.raises(CatalogError, match="cannot fetch the agent card"):
        read_imports([base])


@pytest.mark.parametrize(
    "content",
    [
        {"tools": [MCP]},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [MCP]}},
        [MCP],
        [{"type": "function", "function": FUNCTION}, {"type": "web_search"}],
        {"model": "any", "tools": [{"type": "function", **FUNCTION}]},
        {"functions": [FUNCTION]},
        [{"scene": "get_weather", "description": "Gives the forecast"}],
    ],
)
def test_each_tool_becomes_a_scene(run, content):
    assert described(run(content)[0]) == {"get_weather": "Gives the forecast"}


def test_a_malformed_card_is_refused_with_the_field(run):
    with pytest.raises(CatalogError, match=r"skills\.0\.id: Field required"):
        run(card({"name": "Refunds"}))


def test_a_table_of_descriptions_makes_scenes_and_updates_them(run):
    run("Our agents\n\nScene;Description\nbilling;Invoices\nrepairs;Broken bikes\n", "agents.csv")
    catalog, _ = run("scene,description\nBilling,Invoices and refunds\n", "agents.csv")
    assert described(catalog) == {"billing": "Invoices and refunds", "repairs": "Broken bikes"}


def test_a_scene_without_a_description_is_reported(run):
    catalog, result = run("scene,description\nbilling,\nbilling,Invoices\nrepairs,\n", "agents.csv")
    assert described(catalog) == {"billing": "Invoices"}
    [note] = result.notes
    assert "skipped 'repairs'" in note


def test_a_table_with_neither_header_is_told_of_both(run):
    with pytest.raises(CatalogError, match=r"'text' and 'scene'.*'scene,description'"):
        run("scene,about\nbilling,Invoices\n", "agents.csv")


def test_a_table_may_have_examples_and_descriptions(run):
    catalog, _ = run("text,scene,description\nbill me,billing,Invoices\npay up,billing,\n", "agents.csv")
    assert (catalog.scenes[0].description, len(catalog.scenes[0].examples)) == ("Invoices", 2)


def test_tickets_in_a_description_column_are_not_taken_for_descriptions(run):
    with pytest.raises(CatalogError, match="add --text-column description"):
        run("description,scene\nbill me,billing\npay up,billing\n", "tickets.csv")
    catalog, _ = run("text,description,scene\nbill,bill me,billing\npay,pay up,billing\n", "tickets.csv")
    assert described(catalog) == {"billing": ""}
