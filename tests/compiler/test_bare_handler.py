"""A handler must run with nothing but its PACKAGES and its IMPORTS."""

import importlib.metadata
import shutil
import ssl
import subprocess
import sys

import pytest
from packaging.requirements import Requirement

from snoweaver.compiler.storage import runtime_archive
from tests.runtime.formats.test_readers import workbook
from tests.runtime.ssh.gnupg import key_ring
from tests.runtime.ssh.servers import PASSWORD, USER, Partner, key_for, public
from tests.runtime.web.conftest import certificate, private_pem, rsa_key  # noqa: F401
from tests.runtime.web.servers import tls_server
from tests.support import Scratch, serving

SECRETS_MODULE = """
from types import SimpleNamespace

def get_username_password(name):
    return SimpleNamespace(username={user!r}, password={password!r})

def get_generic_secret_string(name):
    return {secrets!r}[name.lower()]
"""
SIGNER = """
def sign():
    import requests
    return requests.auth.HTTPBasicAuth("ada", "word")
"""
# Snowpark is left out, so a job that needs a session goes only as far as its first own statement.
WITHOUT_DATABASE = """
class Session:
    def sql(self, statement, params=None):
        if statement.startswith("EXECUTE IMMEDIATE"):
            raise OSError("a run carries on without its log")
        print(statement, flush=True)
        __import__("os")._exit(0)
"""
VARIABLE = "variables: {word: {type: text}}\n"
WEB = VARIABLE + "type: web\nendpoint: '{{ _proj.api }}/{{ _vars.word }}'\n"
TOKEN = "token_url: '{{ _proj.api }}/token'"
LOGIN = (
    f"{VARIABLE}endpoint: 127.0.0.1\nport: '{{{{ _proj.port }}}}'\naccount_secret: login\n"
    f"host_key: {public(key_for('host'))}\n"
)
SFTP = LOGIN + "type: sftp\nremote_path: '{{ _vars.word }}'\n"
READ = SFTP + "operation: download\nread: "
BATCH = "__import__('pandas').DataFrame({0: ['hi']})"
CALL, REPLY = "handler(None, 'hi')", "{'path': '/hi'}"
# Each job, its call, what that gives, and the packages that it has beyond those of a plain one.
CASES = {
    "generic_function": (
        VARIABLE + "type: generic\ninstance: function\n"
        "output: \"{{ _vars.word | sha256 | length }} {{ now('Europe/Oslo').tzinfo }}\"",
        "handler('hi')",
        "64 Europe/Oslo",
        "",
    ),
    "web_procedure": (WEB, CALL, REPLY, ""),
    "web_function": (WEB + "instance: function", f"handler({BATCH})[0]", REPLY, "pandas"),
    "web_table_function": (
        WEB + "instance: table_function\nconcurrency: 1",
        "next(handler().process('hi'))[2]",
        REPLY,
        "",
    ),
    "xml_reply": (WEB + "response_format: xml", "handler(None, 'xml')", "{'a': 'b'}", ""),
    "jwt": (
        WEB + f"secrets: {{key: rsa_key}}\nauth: {{type: oauth2_jwt, {TOKEN}, claims: {{iss: a}}, "
        "private_key: '{{ _secrets.key }}'}",
        CALL,
        REPLY,
        "cryptography pyjwt",
    ),
    "refresh_token": (
        WEB + f"secrets: {{key: rsa_key}}\nauth: {{type: oauth2_refresh_token, {TOKEN}, "
        "client_id: a, refresh_token: '{{ _secrets.key }}'}",
        "handler(Session(), 'hi')",
        ".STATE",
        "cryptography",
    ),
    "client_certificate": (
        VARIABLE + "type: web\nendpoint: '{{ _proj.mutual }}'\nca_bundle: authority.pem\n"
        "client_cert_secret: chain",
        CALL,
        "{'ok': True}",
        "",
    ),
    "for_each": (
        WEB + "for_each: {table: words, key: id}\nparams: {id: '{{ _row.id }}'}",
        "handler(Session(), 'hi')",
        ".STATE",
        "",
    ),
    "aws": (
        WEB + "secrets: {key: login}\nauth: {type: aws_sigv4, region: eu-west-1, service: s3, "
        "access_key_id: a, secret_access_key: '{{ _secrets.key.password }}'}",
        CALL,
        REPLY,
        "botocore",
    ),
    "auth_object": (
        WEB + "functions: [sign]\nauth: {type: function, function: sign}",
        CALL,
        REPLY,
        "requests",
    ),
    "ssh_table_function": (
        LOGIN + "type: ssh\ninstance: table_function\ncommand: echo {{ _vars.word }}",
        f"handler().process({BATCH})['OUTPUT'][0]",
        "echo hi",
        "pandas",
    ),
    "sftp_list": (SFTP + "operation: list", "handler(None, '/')", "'name': 'a.csv'", ""),
    **{
        f"read_{format}": (READ + format, f"handler(None, 'a.{format}')", "[{'id': 'x'}]", package)
        for format, package in {
            "csv": "",
            "jsonl": "",
            "xml": "",
            "json": "ijson",
            "xlsx": "python-calamine",
        }.items()
    },
    "pgp": (
        READ + "csv\ndecrypt: {key_secret: pgp_key}",
        "handler(None, 'a.pgp')",
        "[{'id': 'x'}]",
        "cryptography rpgp-py",
    ),
}
PLAIN = {"jinja2", "tzdata", "snowflake-snowpark-python", "certifi", "urllib3", "paramiko"}


def answer(request):
    replies = {"/token": {"access_token": "a token", "token_type": "Bearer"}, "/xml": b"<a>b</a>"}
    return 200, replies.get(request.path, {"path": request.path})


@pytest.fixture(scope="module")
def built(tmp_path_factory, certificate, rsa_key):  # noqa: F811
    """The routines, and the module that gives them their secrets."""
    root = tmp_path_factory.mktemp("bare")
    (chain := root / "chain.pem").write_bytes(certificate + private_pem(rsa_key))
    secrets = {"rsa_key": private_pem(rsa_key).decode(), "chain": chain.read_text(), "pgp_key": ""}
    with (
        serving(answer) as api,
        tls_server(chain, ssl.CERT_REQUIRED) as mutual,
        Partner(root / "partner") as partner,
    ):
        partner.put("a.csv", "id\nx\n")
        partner.put("a.jsonl", '{"id": "x"}')
        partner.put("a.json", '[{"id": "x"}]')
        partner.put("a.xml", "<all><one><id>x</id></one></all>")
        partner.put("a.xlsx", workbook([["id"], ["x"]]))
        if shutil.which("gpg"):
            with key_ring() as gpg:
                gpg.add_key("us", "ed25519", "cv25519 encr", passphrase="")
                partner.put("a.pgp", gpg.encrypt("id\nx\n", "us"))
                secrets["pgp_key"] = gpg.private("us")
        project = Scratch(
            root / "acme",
            f"name: acme\nvariables: {{api: '{api}', mutual: '{mutual.url}', "
            f"port: {partner.port}}}\nsecrets:\n"
            "  chain: {type: generic_string}\n"
            "  login: {type: password}\n"
            "  rsa_key: {type: generic_string}\n"
            "  pgp_key: {type: generic_string}",
        )
        project.write("authority.pem", certificate)
        project.write("functions/sign.py", SIGNER)
        for name, (job, *_) in CASES.items():
            project.job(name, job)
        module = SECRETS_MODULE.format(user=USER, password=PASSWORD, secrets=secrets)
        yield project.open().build.routines, module


def link_packages(requirements, directory):
    """Fill a folder with the distributions, and with those that they require."""
    waiting, seen = list(map(Requirement, requirements)), set()
    while waiting:
        distribution = importlib.metadata.distribution(waiting.pop().name)
        if distribution.name in seen:
            continue
        seen.add(distribution.name)
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (directory / top).exists():
                (directory / top).symlink_to(distribution.locate_file(top))
        required = map(Requirement, distribution.requires or [])
        waiting += [r for r in required if not r.marker or r.marker.evaluate({"extra": ""})]


@pytest.mark.parametrize("name", CASES)
def test_a_handler_needs_only_what_it_declares(built, tmp_path, name):
    if name == "pgp" and not shutil.which("gpg"):
        pytest.skip("GnuPG is not installed")
    (routines, secrets_module), (_, call, expected, extra) = built, CASES[name]
    routine, site = routines[name], tmp_path / "site"
    assert {Requirement(each).name for each in routine.packages} - PLAIN == set(extra.split())
    site.mkdir()
    archive = tmp_path / runtime_archive().path
    archive.write_bytes(runtime_archive().source)
    (site / "_snowflake.py").write_text(secrets_module)
    # Snowpark brings many libraries along, which would hide one that a job fails to declare.
    link_packages([each for each in routine.packages if "snowpark" not in each], site)
    paths = [str(site), str(archive)]
    script = f"import sys; sys.path += {paths}\n{routine.body}\n{WITHOUT_DATABASE}\nprint({call})"
    ran = subprocess.run([sys.executable, "-I", "-S", "-c", script], capture_output=True)
    assert expected in ran.stdout.decode(), ran.stderr.decode()
