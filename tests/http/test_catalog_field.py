from shunter.transport.conversation_store import ConversationStore
from shunter.transport.keys import Keys
from tests.serving.inline import QUOTE, drain


def test_a_request_and_a_hold_name_their_catalogue(http, redis):
    assert http.post("/v1/requests", json={"text": "hello", "catalog": "acme"}).status_code == 202
    assert redis.xrange("shunter:requests")[0][1][b"catalog"] == b"acme"
    assert "not a catalogue's name" in http.post("/v1/requests", json={"text": "hello", "catalog": "a:b"}).text
    store = ConversationStore(redis, Keys("shunter", "acme"))
    http.post("/v1/conversations/c/hold", json={"scene": "billing", "catalog": "acme"})
    assert http.post("/v1/conversations/c/release").status_code == 202
    assert store.load("c").hold == b"billing"
    http.post("/v1/conversations/c/release", json={"catalog": "acme"})
    assert store.load("c").hold is None


def test_the_location_of_a_request_never_leads_to_another_catalogues_decision(http, redis, router, settings):
    def send(catalog):
        return http.post("/v1/requests", json={"id": "1", "text": QUOTE, "catalog": catalog}).headers["location"]

    first, second = send("acme"), send("globex")
    drain(router, settings)
    assert http.get(first).json()["catalog_name"] == "acme"
    assert "id_conflict" in http.get(second).json()["detail"]


def test_the_unnamed_catalogue_neither_finds_nor_changes_a_named_ones_request(http, redis, router, settings):
    redis.sadd(Keys("shunter").catalog_names, "acme")
    http.post("/v1/requests", json={"id": "1", "text": QUOTE, "catalog": "acme"})
    location = http.post("/v1/requests", json={"id": "1", "text": QUOTE}).headers["location"]
    drain(router, settings)
    refused = [
        http.get(location),
        http.post("/v1/plans/1/cancel?catalog="),
        http.post("/v1/plans/1/approve?catalog="),
        http.post("/v1/feedback", json={"id": "1", "catalog": ""}),
        http.post("/v1/outcomes", json={"id": "1", "files": ["a.py"], "catalog": ""}),
    ]
    assert all("id_conflict" in response.json()["detail"] for response in refused)
