"""What a job asks for, and how it judges a reply: its templates, compiled once."""

from ..errors import step
from ..settings import READ_RECORDS, WebSettings
from ..templates import Names, OutputContext, Templates
from ..values import to_text
from .http.messages import Request, find_header, header_value
from .http.urls import Url, encode_fields, pairs
from .payloads import FetchFile, compile_fields, compile_payload

USER_AGENT = "snoweaver"

_ACCEPT = {
    "json": "application/json, */*;q=0.8",
    "xml": "application/xml, text/xml, */*;q=0.8",
    "csv": "text/csv, */*;q=0.8",
}
# These follow from the body, whatever the job says.
_DERIVED = frozenset({"content-length", "content-type", "transfer-encoding"})


class Endpoint:
    def __init__(self, job: WebSettings, templates: Templates) -> None:
        self.job = job
        self._method: str = job["method"]
        self._endpoint = templates.text(job["endpoint"], "endpoint", OutputContext.URL)
        self._params = compile_fields(job["params"], "params", templates)
        self._headers = compile_fields(job["headers"], "headers", templates)
        self._payload = compile_payload(job, templates)
        kind = job["response_format"]
        self._default_headers = {
            "User-Agent": USER_AGENT,
            "Accept": _ACCEPT.get(job["read"]["format"] if job["read"] else kind, "*/*"),
            "Accept-Encoding": "identity" if kind == "file" else "gzip, deflate",
        }
        when, wait, poll = job["retry"]["when"], job["retry"]["wait"], job["poll"]
        self.retry_when = templates.condition(when, "retry.when") if when else None
        self.retry_wait = templates.value(wait, "retry.wait", missing_ok=True) if wait else None
        renews = (job["auth"] or {}).get("renew_when")
        self.renew_when = templates.condition(renews, "auth.renew_when") if renews else None
        fails = job["fail_when"]
        self.fail_when = templates.condition(fails, "fail_when") if fails else None
        self.until = templates.condition(poll["until"], "poll.until") if poll else None
        path = job["filepath"] if kind == "file" else None
        self.filepath = templates.text(path, "filepath", OutputContext.PATH) if path else None
        # When no template needs all of a reply's records at once, they are read from a file.
        self.streams = bool(job["read"]) and job["records"] == READ_RECORDS
        self.streams &= not (job["paginate"] or job["incremental"] or job["posthook"])

    def accepts(self, status: int) -> bool:
        return any(low <= status <= high for low, high in self.job["accept_status"])

    def render(self, names: Names, fetch_file: FetchFile) -> Request:
        with step("endpoint"):
            url = Url.parse(self._endpoint(names))
        with step("params"):
            url = url.with_query(encode_fields(pairs(self._params(names))))
        with step("headers"):
            given = self._headers(names)
            chosen = {
                to_text(name): header_value(to_text(name), value)
                for name, value in given.items()
                if value is not None
            }
        content_type = find_header(chosen, "content-type")
        with step("payload"):
            body = self._payload(names, content_type, fetch_file)
        named = {to_text(name).lower() for name in given}
        headers = {k: v for k, v in self._default_headers.items() if k.lower() not in named}
        headers |= {k: v for k, v in chosen.items() if k.lower() not in _DERIVED}
        if content_type := body.content_type if body else content_type:
            headers["Content-Type"] = content_type
        return Request(self._method, url, headers, body)
