"""One deployed project whose jobs read the table `people`, and a server that a test scripts."""

import json
import threading

import pytest

from snoweaver.compiler.routines.definitions import define
from snoweaver.errors import JobFailure
from snoweaver.runtime.handlers import Handler
from tests.support import Scratch, serving

EACH = "for_each: {table: people, key: id}"
GET = 'endpoint: "API/people/{{ _row.id }}/notes"\nrecords: "{{ _response }}"\n'
POST = 'method: POST\nendpoint: API/people\npayload: "{{ _row }}"\n'
KEYED = 'headers: {Idempotency-Key: "{{ _sys.idempotency_key }}"}\n'
BATCH = """
method: POST
endpoint: API/people
payload: "{{ _rows }}"
for_each: {table: people, key: id, batch: 3}
outcome: {items: "{{ _response }}", ok: "{{ _item.ok }}", error: "{{ _item.why }}"}
"""
PAGED = 'params: {page: "{{ _page }}"}\npaginate: {type: page, steady: true}\n'
JOBS = {
    "children": GET
    + EACH
    + '\nload: {table: notes, key: id, columns: {id: INT, person: {value: "{{ _row.ID }}"}}}',
    "appended": GET + PAGED + EACH + "\nload: notes\nsave_results: true",
    "replaced": GET
    + "for_each: {table: people, key: id, repeat: always}\nload: {table: fresh, mode: replace}",
    "all_or_nothing": 'endpoint: "API/people/{{ _row.id }}"\n'
    + EACH
    + '\noutcome: {ok: "{{ _response.ok }}"}\ncheckpoint: false\nsave_results: true',
    "post": POST + KEYED + EACH,
    "in_turn": POST + "concurrency: 1\nfor_each: {table: people, key: id, max_failures: 3}",
    "unsafe": POST + KEYED + EACH + "\nretry: {unsafe: true, attempts: 1}",
    "put": POST.replace("POST", "PUT") + EACH + "\nretry: {attempts: 1}",
    "refusing": POST + EACH + '\nfail_when: "{{ _response.refused }}"',
    "always": POST + "concurrency: 1\nfor_each: {table: people, key: id, repeat: always}",
    "timed": POST
    + "concurrency: 1\nmax_seconds: 0.001\nfor_each: {table: people, key: id, repeat: always}",
    "batched": BATCH + KEYED,
    "pairs": POST + "for_each: {table: people, key: [shop, ID]}",
    "queried": POST
    + """variables: {name: {type: text}}
for_each:
  key: id
  query: |
    -- a comment, with a ? in it
    SELECT id, {{ _proj.word }} AS word FROM people WHERE name = {{ _vars.name }};
""",
    "signed_in": POST
    + EACH
    + """
prehook: "{% set ticket = call_proc('sign_in') %}"
headers: {X-Ticket: "{{ ticket }}"}""",
    "hooked": POST
    + EACH
    + """
prehook: "{% set doubled = _row.id * 2 %}"
headers: {X-Doubled: "{{ doubled }}"}""",
    "bearer": POST + EACH + "\nauth: {type: bearer, token: \"{{ call_proc('sign_in') }}\"}",
    "tenants": POST
    + EACH
    + """
concurrency: 1
prehook: "{% set tenant = _row.id %}"
auth:
  {type: oauth2_client_credentials, token_url: API/token, client_id: "{{ tenant }}",
   client_secret: b}""",
    "sign_in": "endpoint: API/sign-in\nresponse_format: text",
    "oauth": POST
    + EACH
    + """
auth: {type: oauth2_client_credentials, token_url: API/token, client_id: a, client_secret: b}""",
    "download": 'endpoint: "API/people/{{ _row.id }}/photo"\nresponse_format: file\n'
    + 'filepath: "{{ _row.id }}.json"\n'
    + EACH,
}


class Lab:
    def __init__(self):
        self._lock = threading.Lock()

    def reset(self):
        self.requests, self.answer = [], lambda request: (200, {})
        self.sql(
            "DROP TABLE IF EXISTS notes; DELETE FROM job_rows; DELETE FROM state; "
            "DELETE FROM results"
        )

    def people(self, count):
        self.sql(
            "CREATE OR REPLACE TABLE people AS SELECT ROW_NUMBER() OVER (ORDER BY 1) AS id, "
            f"'Ana' AS name FROM TABLE(GENERATOR(ROWCOUNT => {count}))"
        )

    def serve(self, request):
        request.data = json.loads(request.body) if request.body[:1] in (b"{", b"[") else None
        with self._lock:
            self.requests.append((request.path, dict(request.headers), request.data))
        return self.answer(request)

    def sent(self):
        """The bodies since this was last asked, by id."""
        bodies, self.requests = [body for _, _, body in self.requests], []
        return sorted(bodies, key=lambda body: (body[0] if isinstance(body, list) else body)["id"])

    def sent_ids(self):
        return [body["id"] for body in self.sent()]

    def call(self, job, **arguments):
        return self.workspace.call(job, arguments)

    def fails(self, job):
        with pytest.raises(JobFailure) as failure:
            self.call(job)
        return str(failure.value)

    def sql(self, statement):
        return [tuple(row) for row in self.workspace.sql(statement).rows]

    def statuses(self):
        return {int(key): status for key, status in self.sql("SELECT key, status FROM job_rows")}

    def handler(self, job, ports=None):
        return Handler(define(self.workspace.project, job), ports)

    def new_session(self):
        return self.workspace.engine.session(*str(self.workspace.location).split("."))


@pytest.fixture(scope="package")
def deployed(tmp_path_factory):
    lab = Lab()
    with serving(lab.serve) as api:
        settings = "name: acme\nvariables: {word: it's}"
        lab.project = Scratch(tmp_path_factory.mktemp("for_each"), settings)
        for name, job in JOBS.items():
            lab.project.job(name, "type: web\n" + job.replace("API", api))
        with lab.project.open() as lab.workspace:
            yield lab


@pytest.fixture
def lab(deployed):
    deployed.reset()
    return deployed
