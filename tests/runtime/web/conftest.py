import ipaddress
import threading
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from werkzeug.serving import WSGIRequestHandler, make_server

from tests.runtime.web.lab import Lab
from tests.runtime.web.servers import Server, tls_server


def private_pem(key):
    form = serialization.PrivateFormat.PKCS8
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())


@pytest.fixture(scope="session")
def rsa_key():
    return rsa.generate_private_key(65537, 2048)


@pytest.fixture(scope="session")
def certificate(rsa_key):
    """Self-signed, for 127.0.0.1 alone."""
    name, now = x509.Name.from_rfc4514_string("CN=Test authority"), datetime.now(UTC)
    address = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    day = timedelta(days=1)
    return (
        x509.CertificateBuilder(name, name, rsa_key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([address]), critical=False)
        .sign(rsa_key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )


@pytest.fixture(scope="session")
def web_servers(tmp_path_factory, rsa_key, certificate):
    chain = tmp_path_factory.mktemp("tls") / "chain.pem"
    chain.write_bytes(certificate + private_pem(rsa_key))
    with Server() as api, Server() as other, tls_server(chain) as secure:
        yield {"api": api, "other": other, "secure": secure}


@pytest.fixture(scope="session")
def httpbin_url():
    from httpbin import app

    class Quiet(WSGIRequestHandler):
        def log(self, *_):
            pass

    server = make_server("127.0.0.1", 0, app, threaded=True, request_handler=Quiet)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield f"http://127.0.0.1:{server.port}"
    server.shutdown()


@pytest.fixture(scope="module")
def lab(tmp_path_factory, web_servers, httpbin_url, rsa_key, certificate):
    variables = {"httpbin": httpbin_url}
    for name, server in web_servers.items():
        variables |= {name: server.url, f"{name}_host": server.host}
    lab = Lab(tmp_path_factory.mktemp("web"), variables, private_pem(rsa_key).decode())
    lab.project.write("authority.pem", certificate)
    with lab.workspace:
        yield lab


@pytest.fixture(autouse=True)
def fresh_servers(web_servers):
    # Pages that a failed run was loading ahead would take the next test's replies.
    for thread in threading.enumerate():
        if thread.name == "snoweaver-page":
            thread.join(5)
    for server in web_servers.values():
        server.reset()


@pytest.fixture
def api(web_servers):
    return web_servers["api"]


@pytest.fixture
def other(web_servers):
    """A server at another origin."""
    return web_servers["other"]


@pytest.fixture
def secure(web_servers):
    return web_servers["secure"]
