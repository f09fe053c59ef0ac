"""Works out which hosts a job may reach, from its endpoint and its `hosts`."""

import re
from collections.abc import Iterator
from itertools import islice

from snoweaver.project.job_files import JobFile
from snoweaver.project.models import OAuthModel, SftpJob, SshJob, WebJob
from snoweaver.project.report import Report
from snoweaver.project.settings.targets import Settings
from snoweaver.project.wording import describe, is_template
from snoweaver.project.yaml.source import KeyPath, dotted
from snoweaver.runtime.errors import JobError
from snoweaver.runtime.templates import CHECK_SECONDS, OutputContext, Templates, Trusted, analyse

_PORTS = {"http": 80, "https": 443}
_ANY_PORT = 0
_ADDRESS = re.compile(r"(\[[0-9a-f:.]+\]|[\w*-]+(?:\.[\w*-]+)*\.?)(?::([0-9]{1,5}))?")
_URL = re.compile(r"(https?)://([^/?#]*)([/?#]?)", re.I)
# The places where a prefix of a template may be a valid template itself.
_CUTS = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|[/?]|\Z", re.S)
_MAX_CUTS = 40


class _Computed(Exception):
    """The value depends on the call."""


class _Unknown(Exception):
    """The value depends on a mistake that is reported already, or on another target's .env."""


class _Unset(Exception):
    """The value needs a project variable that is unset. The argument is its name."""


class _BadHost(Exception):
    """The arguments are a cause, worded to follow the key's name, and a remedy."""


class HostFinder:
    """Derives hosts for one target."""

    def __init__(self, settings: Settings, target: str) -> None:
        self._variables = settings.variables.get(target, {})
        self._system = {"project": settings.name, "target": target}
        self._templates = Templates(seconds=CHECK_SECONDS)
        self._rendered: dict[tuple[str, OutputContext], str] = {}

    def of(self, file: JobFile, report: Report) -> list[str]:
        """Each `host:port` that the job may reach."""
        job = file.job
        if not isinstance(job, WebJob | SshJob | SftpJob):
            return []
        found: set[str] = set()
        port = _PORTS["https"]
        for path, source in _sources(job):
            if path == ("endpoint",) and "endpoint" in file.unsure:
                continue
            try:
                if path == ("port",):
                    port = self._port(source)
                elif path[0] == "hosts":
                    found.add(self._entry(source, port))
                elif isinstance(job, WebJob):
                    found.add(self._url_host(source))
                else:
                    found.add(self._server(source, port))
            except _Computed:
                if not (job.hosts or job.integration or file.unsure & {"hosts", "integration"}):
                    cause = f"The host in `{dotted(path)}` is known only when the job runs."
                    remedy = "List the hosts that it may be, as in `hosts: [api.example.com]`."
                    report.error(file.document.problem(path, cause, remedy))
            except _BadHost as wrong:
                cause, remedy = wrong.args
                report.error(file.document.problem(path, f"`{dotted(path)}` {cause}", remedy))
            except _Unset as unset:
                cause = f"`{dotted(path)}` has no host yet, as `_proj.{unset}` is null."
                report.warn(file.document.problem(path, cause, "Give it a value in snoweaver.yml."))
            except _Unknown:
                continue
        return sorted(found)

    def _port(self, source: str) -> int:
        try:
            text = self._render(source, OutputContext.REQUEST)
        except _Computed:
            return _ANY_PORT
        if not (re.fullmatch(r"[0-9]{1,5}", text) and 1 <= int(text) <= 65_535):
            raise _BadHost(f"is not a port: {describe(text)}.", "Give 1 to 65535.")
        return int(text)

    def _entry(self, source: str, default_port: int) -> str:
        try:
            text = self._render(source, OutputContext.REQUEST)
        except _Computed:
            raise _Unknown from None
        # A project variable that holds a base URL serves as an entry too.
        url = _URL.fullmatch(text)
        address = _address(url[2], _PORTS[url[1].lower()]) if url else _address(text, default_port)
        if address is None:
            remedy = "Write `host`, `host:port` or `*.example.com`, without a path."
            raise _BadHost(f"is not a host: {describe(text)}.", remedy)
        if address.startswith("0.0.0.0:") and address[8:] not in map(str, _PORTS.values()):
            raise _BadHost(
                f"is any host on port {address[8:]}, but Snowflake allows that only on 80 and 443.",
                "Name the hosts, as in `*.example.com`.",
            )
        if "*" in address and not re.fullmatch(r"[^*]*\*[^*.]*(\.[^*.]+){2,}", address):
            raise _BadHost(
                f"has a wildcard that Snowflake refuses: {describe(text)}.",
                "Use one `*`, within a subdomain, as in `*.example.com`.",
            )
        return address

    def _server(self, source: str, port: int) -> str:
        text = self._render(source, OutputContext.REQUEST)
        host = f"[{text}]" if text.count(":") > 1 and not text.startswith("[") else text
        address = None if "*" in host else _address(f"{host}:{port}", port)
        if address is None:
            raise _BadHost(
                f"is not a host name: {describe(text)}.",
                "Give the host alone. The port goes in `port`, and the user in the account secret.",
            )
        return address

    def _url_host(self, source: str) -> str:
        """Renders ever longer prefixes of the URL, since its path may depend on the call."""
        for cut in islice(_CUTS.finditer(source), _MAX_CUTS):
            is_all = cut.end() == len(source)
            if not is_all and analyse(source[: cut.end()]).errors:
                continue
            text = self._render(source[: cut.end()], OutputContext.URL)
            url = _URL.match(text)
            if url and (url[3] or is_all):
                return _url_address(url)
            may_become_url = any(f"{scheme}://".startswith(text.lower()) for scheme in _PORTS)
            if not url and (is_all or not may_become_url):
                raise _BadHost(
                    f"is not a URL: it starts with {describe(text)}.",
                    "Start it with https:// or http://.",
                )
        raise _Computed

    def _render(self, source: str, context: OutputContext) -> str:
        if not is_template(source):
            return source.strip()
        if (source, context) not in self._rendered:
            self._require_fixed(source)
            names = {"_proj": Trusted(self._variables), "_sys": self._system}
            try:
                text = self._templates.text(source, "", context)(names)
            except JobError as error:
                remedy = "Check the project variables that it uses."
                raise _BadHost(f"cannot be rendered: {error.cause.rstrip('.')}.", remedy) from None
            self._rendered[source, context] = text.strip()
        return self._rendered[source, context]

    def _require_fixed(self, source: str) -> None:
        analysis = analyse(source)
        if analysis.errors or analysis.unknown_filters or analysis.unknown_tests:
            raise _Unknown
        for key in analysis.keys:
            if key.root == "_sys" and key.name not in self._system:
                raise _Computed
            if key.root == "_proj" and key.name not in self._variables and not key.guarded:
                raise _Unknown
            if key.root == "_proj" and not key.guarded and self._variables[key.name] is None:
                raise _Unset(key.name)
        if any(use.name not in ("_proj", "_sys") for use in analysis.names):
            raise _Computed


def _sources(job: WebJob | SshJob | SftpJob) -> Iterator[tuple[KeyPath, str]]:
    """The keys that name hosts. The port is first, as the others need it."""
    if not isinstance(job, WebJob):
        yield ("port",), str(job.port)
    elif isinstance(job.auth, OAuthModel):
        yield ("auth", "token_url"), job.auth.token_url
    yield ("endpoint",), job.endpoint
    for index, entry in enumerate(job.hosts):
        yield ("hosts", index), entry


def _url_address(url: re.Match[str]) -> str:
    if "@" in url[2]:
        raise _BadHost(
            "holds a user name or a password.", "Use `auth: {type: basic}` with a secret."
        )
    address = None if "*" in url[2] else _address(url[2], _PORTS[url[1].lower()])
    if address is None or address.endswith(":0"):
        raise _BadHost(f"has no valid host: {describe(url[0])}.", "Write https://HOST/PATH.")
    return address


def _address(text: str, default_port: int) -> str | None:
    found = _ADDRESS.fullmatch(text.lower())
    if not found or int(found[2] or 0) > 65_535:
        return None
    try:
        return f"{found[1].encode('idna').decode()}:{int(found[2] or default_port)}"
    except UnicodeError:
        return None
