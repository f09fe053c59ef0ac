"""Mutual TLS, against servers that ask every client for a certificate."""

import json
import ssl

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.runtime.web.conftest import private_pem
from tests.runtime.web.lab import Lab
from tests.runtime.web.servers import redirect, tls_server

TRUST = "ca_bundle: authority.pem\nretry: {attempts: 1}"
MUTUAL = f"{TRUST}\nclient_cert_secret: token\nclient_key_secret: key"


@pytest.fixture(scope="module")
def servers(tmp_path_factory, rsa_key, certificate):
    chain = tmp_path_factory.mktemp("mutual") / "chain.pem"
    chain.write_bytes(certificate + private_pem(rsa_key))
    with (
        tls_server(chain, ssl.CERT_REQUIRED) as demanding,
        tls_server(chain, ssl.CERT_OPTIONAL) as curious,
    ):
        yield demanding, curious


@pytest.fixture(scope="module")
def shared(tmp_path_factory, servers, certificate, web_servers):
    demanding, curious = servers
    variables = {"api": demanding.url, "other": curious.url, "plain": web_servers["api"].url}
    lab = Lab(tmp_path_factory.mktemp("mutual"), variables)
    lab.project.write("authority.pem", certificate)
    with lab.workspace:
        yield lab


@pytest.fixture
def lab(shared, servers, certificate, rsa_key):
    for server in servers:
        server.reset()
    set_secrets(shared, certificate.decode(), private_pem(rsa_key).decode())
    return shared


def set_secrets(lab, certificate, key):
    values = {"TOKEN": certificate, "KEY": key}
    lines = (f"SNOWEAVER_SECRET_{name}={json.dumps(text)}\n" for name, text in values.items())
    lab.project.write(".env", "".join(lines))


def test_a_server_that_demands_a_certificate_gets_it(lab, servers):
    assert lab.job(MUTUAL).call() == {"ok": True}
    assert servers[0].seen[0].client == "Test authority"
    assert "wants a client certificate" in lab.job(TRUST).error()
    # The server hangs up while this is still being sent.
    large = lab.job(TRUST, "method: POST", "payload: {a: \"{{ 'x' * 900000 }}\"}")
    assert "wants a client certificate" in large.error()


@pytest.mark.parametrize("keys", [TRUST, "client_cert_secret: token\nclient_key_secret: key"])
def test_a_row_that_tls_kept_from_the_server_is_safe_to_send_again(lab, keys):
    rows = "for_each: {query: SELECT 1 AS id, key: id}"
    assert "1 failed" in lab.job(keys, rows, "method: POST", 'payload: "{{ _row }}"').error()


@pytest.mark.parametrize("line_end", ["\r\n", "\\n", " "])
def test_one_secret_may_hold_both_however_it_was_pasted(lab, certificate, rsa_key, line_end):
    both = f"Bag Attributes: é\n{private_pem(rsa_key).decode()}\n{certificate.decode()}"
    set_secrets(lab, both.replace("\n", line_end), "unused")
    assert lab.job(TRUST, "client_cert_secret: token").call() == {"ok": True}


def test_no_origin_that_a_server_points_to_is_offered_it(lab, servers):
    demanding, curious = servers
    hosts = 'hosts: ["{{ _proj.other }}"]'
    demanding.replies(redirect(curious.url), {"next": curious.url})
    lab.job(MUTUAL, hosts).call()
    lab.job(MUTUAL, hosts, 'paginate: {type: next_url, next: "{{ _response.next }}"}').call()
    assert [seen.client for seen in curious.seen] == [None, None]


@pytest.mark.parametrize("token_server", ["other", "plain"])
def test_the_jobs_own_token_url_may_ask_for_it(lab, servers, api, token_server):
    server, client = (api, None) if token_server == "plain" else (servers[1], "Test authority")
    server.replies({"access_token": "bound-0123456789"})
    url = f'"{{{{ _proj.{token_server} }}}}"'
    auth = f"{{type: oauth2_client_credentials, token_url: {url}, client_id: a, client_secret: b}}"
    assert lab.job(MUTUAL, f"auth: {auth}").call() == {"ok": True}
    assert server.seen[0].client == client


def test_a_certificate_that_cannot_be_used_is_named_but_not_shown(lab, certificate, rsa_key):
    locked = rsa_key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"phrase"),
    )
    for key, cause in [
        (private_pem(ec.generate_private_key(ec.SECP256R1())), "not the certificate's key"),
        (locked, "unencrypted key"),
        (b"MIIE-no-armour", "in PEM form"),
    ]:
        set_secrets(lab, certificate.decode(), key.decode())
        error = lab.job(MUTUAL).error()
        assert cause in error
        assert "MII" not in error
    assert "needs https://" in lab.job(MUTUAL, 'endpoint: "{{ _proj.plain }}"').error()


def test_previews_and_job_tests_need_no_certificate(lab, servers):
    lab.project.write(".env", "")
    lab.job(MUTUAL, "tests: [{name: a, replies: [{body: 1}], expect: {output: 1}}]")
    assert lab.preview()["url"] == f"{servers[0].url}/items"
    assert lab.cli("test", lab.name).code == 0
