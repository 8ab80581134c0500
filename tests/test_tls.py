"""A private certificate authority, for the LLM, a webhook or a broker, beside the public ones."""

import ssl
import subprocess
import time
from contextlib import suppress

import httpx
import pytest

from shunter.catalog.section import Destination
from shunter.deliveries.broker import BrokerMessage, BrokerSender
from shunter.deliveries.protocol import SendFailed
from shunter.errors import LlmFailure
from shunter.llm.http_client import LlmClient
from shunter.settings import Settings
from shunter.tls import https_context
from tests.plans.samples import decision
from tests.scripted_llm import ScriptedLlm


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "certificate.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", path.with_suffix(".key"), "-out", path], check=True, capture_output=True)
    return path


class TlsServer(ScriptedLlm):
    """Counts the handshakes that succeed, and hangs up on callers that do not speak HTTP."""

    handshakes = 0

    def finish_request(self, request, address):
        with suppress(OSError), self.context.wrap_socket(request, server_side=True) as secured:
            self.handshakes += 1
            if self.speaks_http:
                super().finish_request(secured, address)


@pytest.fixture
def server(certificate):
    with TlsServer(lambda call: "hello") as server:
        server.speaks_http = True
        server.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.context.load_cert_chain(certificate, certificate.with_suffix(".key"))
        yield server


def test_a_private_authority_is_trusted_beside_every_public_one(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    public = httpx.create_ssl_context(trust_env=False).get_ca_certs(binary_form=True)
    assert set(https_context().get_ca_certs(binary_form=True)) > set(public)


def test_the_llms_error_names_an_untrusted_certificate_and_its_advice_works(server, certificate, monkeypatch):
    def ask():
        settings = Settings(llm_url=server.url.replace("http", "https"), llm_model="model")
        return LlmClient(settings).complete("system", "user", {}, time.time() + 30).text

    with pytest.raises(LlmFailure, match=r"CERTIFICATE_VERIFY_FAILED.*SSL_CERT_FILE"):
        ask()
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert ask() == "hello"


@pytest.mark.parametrize("scheme", ["amqps", "rediss"])
def test_a_broker_has_its_own_authority_in_its_url(server, certificate, monkeypatch, scheme):
    def failure(query):
        monkeypatch.setenv("SHUNTER_BROKER_OURS", f"{scheme}://127.0.0.1:{server.server_port}/0{query}")
        destination = Destination(queue="q", broker="ours")
        sender = BrokerSender(destination, Settings(), (scheme,), lambda *_: BrokerMessage("", {}, {}))
        with pytest.raises(SendFailed) as caught:
            sender.send(destination, decision(), "")
        return str(caught.value)

    server.speaks_http = False
    assert "CERTIFICATE_VERIFY_FAILED" in failure("")
    assert server.handshakes == 0
    assert "CERTIFICATE_VERIFY_FAILED" not in failure(f"?ssl_ca_certs={certificate}")
    assert server.handshakes > 0
