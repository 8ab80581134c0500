import io
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import pytest

from shunter import Client
from shunter.serving.private_redis import free_port
from tests.serving.inline import FLIGHT, QUOTE, STREAM, consuming, delivered, drain
from tests.workers import eventually


def test_route_prints_a_json_line_for_each_row_in_order(cli, logistics, tmp_path):
    rows = tmp_path / "rows.jsonl"
    rows.write_text("".join(json.dumps({"text": text}) + "\n" for text in (FLIGHT, " ", QUOTE)))
    lines = cli("route", "--file", rows, "--catalog", logistics.folder, "--json").out.splitlines()
    assert [json.loads(line)["scene"] for line in lines] == ["flight_status", None, "quoting"]


def test_a_request_stays_text_in_the_terminal(cli, logistics, tmp_path):
    (tmp_path / "rows.txt").write_text("[bold]price[/bold] \x1b[2J :smile:\n")
    shown = cli("route", "--file", tmp_path / "rows.txt", "--catalog", logistics.folder).out
    assert "[bold]price[/bold] \ufffd[2J :smile:" in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["route", "--catalog", "."], "either a request's text or --file"),
        (["route", " ", "--catalog", "."], "blank"),
        (["send", QUOTE, "--budget", "lots"], "--budget"),
        (["send", QUOTE, "--redis-url", "http://127.0.0.1"], "SHUNTER_REDIS_URL"),
        (["status", "nobody"], "nothing is known"),
        (["rollback"], "no earlier bundle"),
        (["dead", "replay"], "--all"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(cli, settings, arguments, message):
    result = cli(*arguments)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


@pytest.mark.parametrize(
    ("content", "message"),
    [("\n \n", "holds no request"), ("ok\n" + "x" * 300_000, "request 2: ")],
    ids=["empty", "long"],
)
def test_nothing_is_sent_from_a_file_that_is_empty_or_has_a_bad_row(cli, redis, tmp_path, content, message):
    (tmp_path / "rows.txt").write_text(content)
    result = cli("send", "--file", tmp_path / "rows.txt")
    assert (result.code, message in result.err, redis.xlen(STREAM)) == (2, True, 0)


def test_a_terminal_that_is_not_utf8_gets_escapes(cli, settings, monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr(sys, "stdout", terminal)
    assert cli("send", QUOTE, "--id", "café", "--no-wait").code == 0
    assert terminal.buffer.getvalue() == b"caf\\xe9\n"


def test_a_redis_that_is_not_there_is_a_clear_error(cli):
    result = cli("worker", "--redis-url", f"redis://:secret@127.0.0.1:{free_port()}")
    assert result.code == 2
    assert "SHUNTER_REDIS_URL" in result.err
    assert "secret" not in result.err


def test_send_waits_for_the_decision_and_status_finds_it(cli, router, settings):
    with consuming(router, settings):
        sent = cli("send", QUOTE, "--id", "r-1", "--meta", '{"a": 1}', "--json")
        conflict = cli("send", FLIGHT, "--id", "r-1")
    assert (json.loads(sent.out)["scene"], json.loads(sent.out)["meta"]) == ("quoting", {"a": 1})
    assert (conflict.code, conflict.out) == (2, "")
    assert "agents.quoting" in cli("status", "r-1").out


def test_tail_shows_decisions_and_takes_none(cli, router, settings, redis):
    def send_once_watched():
        eventually(lambda: sum(one["cmd"] == "xread" for one in redis.client_list()))
        Client().submit(QUOTE)

    with consuming(router, settings), ThreadPoolExecutor() as pool:
        pool.submit(send_once_watched)
        assert "agents.quoting" in cli("tail", "--count", 1).out
    assert redis.llen("agents.quoting") == 1


def test_status_warns_of_a_redis_that_can_lose_requests(cli, redis):
    redis.xadd(STREAM, {"text": QUOTE})
    redis.config_set("maxmemory-policy", "allkeys-lru")
    result = cli("status")
    redis.config_set("maxmemory-policy", "noeviction")
    assert "Backlog        1, oldest" in result.out
    assert all(warning in result.err for warning in ("appendonly yes", "noeviction", "no worker is running"))


def test_dead_letters_are_listed_and_replayed_under_their_ids(cli, router, settings, redis):
    redis.set("agents.quoting", "not a list")
    ids = [redis.xadd(STREAM, {"text": text}).decode() for text in (QUOTE, QUOTE, b"\xff")]
    drain(router, settings)
    listed = [json.loads(line) for line in cli("dead", "list", "--cause", "undeliverable", "--json").out.splitlines()]
    assert [letter["id"] for letter in listed] == [ids[1], ids[0]]
    redis.delete("agents.quoting")
    assert cli("dead", "replay", "--cause", "undeliverable").out == "Replayed 2.\n"
    drain(router, settings)
    assert [decision["id"] for decision in delivered(redis, "agents.quoting")] == ids[:2]
    assert cli("dead").out.startswith(f"{ids[2]} | invalid: text is not UTF-8")
    assert cli("dead", "list", "--cause", "invald").err == "No dead letter has the cause 'invald'.\n"


def test_the_version_is_the_installed_one(cli):
    assert cli("--version").out == f"shunter {version('shunter')}\n"


def test_send_takes_a_priority_in_any_letter_case(cli, redis):
    assert cli("send", "where is my parcel", "--priority", "HIGH", "--no-wait").code == 0
    assert redis.xrange("shunter:requests")[0][1][b"priority"] == b"high"
