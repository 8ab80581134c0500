import gc
import subprocess

from celery import Celery

from shunter import Client
from shunter.serving.private_redis import PrivateRedis, free_port
from shunter.transport.connection import SentinelUrl
from tests.serving.inline import FLIGHT, QUOTE

# The rule that docs/how-to/deploy.md gives, but for one agent's queue.
ACL = (
    "on >p@ss/word ~blue:* ~agents.quoting ~_kombu.*blue:* ~celery-task-meta-* &blue:* &celery-task-meta-* "
    "+@all -@dangerous +info"
)


def test_a_worker_serves_over_tls_as_an_acl_user_under_its_own_prefix(
    start_worker, logistics, tmp_path, monkeypatch, cli
):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = [f"tls-port {port}", f"tls-cert-file {certificate}", f"tls-key-file {key}", "tls-auth-clients no"]
    url = f"rediss://router:p%40ss%2Fword@127.0.0.1:{port}/3?ssl_ca_certs={certificate}"
    with PrivateRedis(*tls, "user default off", f"user router {ACL}"):
        monkeypatch.setenv("SHUNTER_REDIS_URL", url)
        monkeypatch.setenv("SHUNTER_PREFIX", "blue")
        assert cli("publish", "--catalog", logistics.folder).code == 0
        worker, client = start_worker(), Client()
        assert client.wait(client.submit(QUOTE)).scene == "quoting"
        assert "may not write to agents.flight_status" in cli("send", FLIGHT).err
        verified = f"{url}&ssl_cert_reqs=required"
        producer = Celery(broker=verified, backend=verified, set_as_current=False)
        assert producer.send_task("shunter.route", [QUOTE], queue="blue:tasks:route").get(60)["scene"] == "quoting"
        # The result unsubscribes when it is collected, which needs the server.
        gc.collect()
        assert cli("status").code == 0
        assert worker.stop() == 0
        assert "p@ss" not in worker.log
        assert "p%40ss" not in worker.log


def test_a_url_that_cannot_be_read_is_refused_without_showing_its_password(cli):
    done = cli("status", "--redis-url", "redis://:secret/part@127.0.0.1:1/0")
    assert (done.code, "percent-encoded" in done.err, "secret" in done.err) == (2, True, False)


def test_a_sentinel_url_gives_its_hosts_master_and_logins():
    url = SentinelUrl.parse("sentinels://me:se%2Fcret@one,two:7000/main/2?sentinel_password=other&ssl_ca_certs=/ca.pem")
    assert (url.sentinels, url.master) == ([("one", 26379), ("two", 7000)], "main")
    assert url.options == {"username": "me", "password": "se/cret", "db": 2, "ssl": True, "ssl_ca_certs": "/ca.pem"}
    assert url.sentinel_options == {"username": None, "password": "other", "ssl": True, "ssl_ca_certs": "/ca.pem"}
