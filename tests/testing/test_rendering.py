import pytest

from tests.support import Scratch

SETTINGS = """
name: acme
variables: {api: "https://a.example.com"}
secrets:
  key: {type: generic_string}
  login: {type: password}
"""
JOBS = {
    "note": """
        type: web
        method: POST
        variables: {text: {type: text, test_value: 'a<b & "c"'}}
        endpoint: "{{ _proj.api }}/{{ _vars.text }}"
        prehook: "{% set size = _vars.text | length %}hi"
        headers: {Content-Type: application/xml, X-Size: "{{ size }}"}
        payload_format: text
        payload: "<p>{{ _vars.text }}</p>"
        fail_when: "{{ _status_code > 200 or _headers['x-bad'] == '1' }}"
        posthook: '{"list": {{ _response.items }}}'
        replace_response: true
        records: "{{ _response.list }}"
        incremental: {cursor: "{{ _record.at }}"}
        params: {since: "{{ _since }}"}
        save_results: true
    """,
    "soap": """
        type: web
        endpoint: "{{ _proj.api }}"
        params: {page: "{{ _page }}"}
        response_format: xml
        posthook: '{"list": {{ _response.r.item }}}'
        replace_response: true
        records: "{{ _response.list }}"
        paginate: {type: page, total: "{{ _response.r.total }}"}
    """,
    "shell": """
        type: ssh
        variables: {name: {type: text, test_value: a b}}
        endpoint: a.example.com
        host_key: SHA256:uNiVztksCsDhcc0u9e8BujQXVUpKZIDTMczCvj3tD2s
        account_secret: login
        command: "cat {{ _vars.name }}"
    """,
    "windows": """
        type: ssh
        variables: {v: {type: text, test_value: "it's a b"}}
        endpoint: a.example.com
        host_key: SHA256:uNiVztksCsDhcc0u9e8BujQXVUpKZIDTMczCvj3tD2s
        account_secret: login
        shell: powershell
        command: "echo {{ _vars.v }}"
    """,
    "archive": """
        type: sftp
        operation: download
        variables: {folder: {type: text, test_value: done}}
        endpoint: a.example.com
        host_key: SHA256:uNiVztksCsDhcc0u9e8BujQXVUpKZIDTMczCvj3tD2s
        account_secret: login
        remote_path: /out/a.csv
        filepath: a.csv
        after: {move_to: "/{{ _vars.folder }}"}
    """,
    "sheet": """
        type: web
        endpoint: "{{ _proj.api }}"
        hosts: ["{{ _proj.api }}"]
        auth: {type: bearer, token: "{{ _secrets.key }}"}
        secrets: {key: key}
        read: {format: csv, encoding: latin-1}
        fail_when: "{{ _response == 'busy' }}"
        load:
          table: "{{ 'sheet' | upper }}"
          key: id
          delete_when: "{{ _record.gone }}"
          columns: {City: {value: "{{ _record.address.city }}"}}
    """,
    "user": "type: generic\noutput: '{}'",
    "unknowns": """
        type: web
        method: POST
        endpoint: "{{ _proj.api }}"
        functions: [strict]
        secrets: {key: key, login: login}
        prehook: "{% set user = json_loads(call_proc('user')) %}{{ call_proc('user') }}"
        headers:
          A: "{{ strict('key ' ~ _secrets.key) }}"
          B: "{{ 'body' | hmac_sha256(_secrets.key | b64decode) }}"
          C: "{{ (_secrets.key | json_loads).client.id }} {{ _secrets.login.username }}"
          D: "{{ user.name.upper() | trim }} {{ user.age | int + 1 }} {{ strict('7') }}"
          E: "{% for tag in user.tags if user.age > 3 %}{{ tag }}{% endfor %}"
        payload: '{"id": {{ user.id }}, "again": "{{ json_loads(_prehook).id }}"}'
    """,
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    project = Scratch(tmp_path_factory.mktemp("render"), SETTINGS)
    for name, text in JOBS.items():
        project.job(name, text)
    project.write("functions/strict.py", "def strict(text):\n    return int(text) + 1")
    return project


@pytest.mark.parametrize(
    ("arguments", "rendered"),
    [
        (["note", "endpoint", "text=a/b"], "https://a.example.com/a%2Fb"),
        (["note", "payload"], "<p>a&lt;b &amp; &quot;c&quot;</p>"),
        (["NOTE", "headers.x-size"], 9),
        (["note", "prehook"], "hi"),
        (["note", "params", "_since=5"], {"since": 5}),
        (["note", "fail_when", "--status", "500"], True),
        (["note", "fail_when", "--header", "X-Bad=0"], False),
        (["note", "records", "--reply", '{"items": [1]}'], [1]),
        (["note", "incremental.cursor", '_record={"at": 3}'], 3),
        (["soap", "records", "--reply", "<r><item>a</item><item>b</item></r>"], ["a", "b"]),
        (["soap", "paginate.total", "--reply", "<r><item>a</item></r>"], None),
        (["shell", "command"], "cat 'a b'"),
        (["windows", "command"], "echo 'it''s a b'"),
        (["archive", "after.move_to"], "/done"),
        (["sheet", "load.delete_when", '_record={"gone": "no"}'], False),
        (["sheet", "load.columns.city.value", "_record={}"], None),
        (["sheet", "records", "--reply", "id;city\n1;Köln\n"], [{"id": 1, "city": "Köln"}]),
        (["sheet", "fail_when", "--reply", "busy", "--status", "202"], True),
        (["sheet", "load.table"], "SHEET"),
        (["sheet", "hosts"], ["https://a.example.com"]),
        (["sheet", "auth.token"], "[key]"),
        (["note", "--template", "{{ _vars.text }}{{ size }}", "text=007"], "0073"),
        (["--template", '{"a": "{{ a }}", "n": {{ _vars.n }}}', "--as", "json", 'a=x"', "n=2"],
         {"a": 'x"', "n": 2}),
        (["--template", "{{ call_proc('user') }}", "--call", "USER=ada"], "ada"),
        (["--function", "strict", "text=41"], 42),
    ],
)  # fmt: skip
def test_a_template_is_rendered_as_its_job_would(lab, arguments, rendered):
    assert lab.cli("render", *arguments, "--format", "json").json == rendered


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["note"], 2, "The fields of note are: "),
        (["note", "endpont"], 2, "Did you mean `endpoint`?"),
        (["note", "headers.nope"], 2, "leads nowhere"),
        (["note", "records"], 2, "Give a sample with --reply."),
        (["note", "records", "--reply", "{"], 2, "The sample reply is not valid JSON"),
        (["soap", "records", "--reply", "<r>"], 2, "line 1: not valid XML"),
        (["note", "records", "--reply", "@nowhere.json"], 2, "Cannot read nowhere.json"),
        (["--function", "stric"], 2, "Did you mean `strict`?"),
        (["--template", "x", "--as", "sql"], 2, "There is no context"),
        (["--template", "{{ 1 +"], 1, "unexpected"),
        (["--template", "{{ nobody }}"], 1, "'nobody' is undefined"),
        (["--function", "strict('x')"], 1, "functions/strict.py:2"),
    ],
)
def test_a_mistake_gets_a_message(lab, arguments, code, message):
    assert message in lab.fails("render", *arguments, code=code)


def test_a_preview_labels_what_only_a_run_could_know(lab):
    shown = lab.cli("preview", "unknowns", "--format", "json").json
    assert [shown["headers"][name] for name in "ABCDE"] == [
        "[strict of key]",
        "[hmac_sha256 of b64decode of key]",
        "[key.client.id] [login.username]",
        "[result of user.name.upper] [int of result of user.age] 8",
        "[result of user.tags.0]",
    ]
    assert shown["calls"] == [{"job": "user", "arguments": {}}] * 2
    assert shown["body"] == '{"id":"[result of user.id]","again":"[result of user.id]"}'
