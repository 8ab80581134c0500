from shunter.transport.conversation_store import ConversationStore
from shunter.transport.keys import Keys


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
