import pytest

from snoweaver.errors import ProjectError, UsageError
from snoweaver.project import inspect_project, load_project
from tests.support import Scratch

SETTINGS = """
name: acme
variables: {api: "https://api.example.com", host: sftp.example.com, port: 2222}
secrets:
  token: {type: generic_string}
  login: {type: password}
"""
GENERIC = "type: generic\noutput: x\n"
WEB = 'type: web\nendpoint: "{{ _proj.api }}/a"\n'
PIN = f"host_key: SHA256:{'A' * 43}\n"
LOGIN = f"endpoint: sftp.example.com\naccount_secret: login\n{PIN}"
SSH = f"type: ssh\n{LOGIN}command: ls\n"
SFTP = f"type: sftp\n{LOGIN}remote_path: /a\n"
PAGED = WEB + 'params: {p: "{{ _page }}"}\n'
LOAD = WEB + 'params: {s: "{{ _since }}"}\nrecords: "{{ _response }}"\n'
REFRESH = (
    "auth: {type: oauth2_refresh_token, token_url: 'https://a.example', client_id: a, "
    "refresh_token: b}\n"
)
CURSOR = 'incremental: {cursor: "{{ _record.at }}"'


@pytest.fixture(autouse=True)
def surroundings(project):
    project.write("snoweaver.yml", SETTINGS)
    project.job("add", GENERIC + "variables: {a: {type: number}, b: {type: number, default: 1}}")
    project.job("cell", GENERIC + "instance: function")
    project.write("functions/sign.py", "def sign(text):\n    return text")
    project.write(
        "macros/helpers.j2",
        """
        {% macro plain() %}x{% endmacro %}
        {% macro outer() %}{{ inner() }}{% endmacro %}
        {% macro inner() %}{{ _secrets.t }}{% endmacro %}
        {% macro added() %}{{ call_proc('add', _vars.n) }}{% endmacro %}
        {% macro page() %}{{ _page }}{% endmacro %}
        """,
    )


def output(template):
    return f'type: generic\noutput: "{template}"\n'


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (WEB + REFRESH + "instance: function", 3, "`rotates: false`"),
        (WEB + "auth: {type: function, function: sing}", 3, "Did you mean `sign`?"),
        (WEB + "auth: {type: aws_sigv4, access_key_id: a, region: b, service: c}", 3, "secret_acc"),
        (WEB + "auth: {type: bearer, token: a, renew_when: '{{ _respons.a }}'}", 3, "`_response`"),
        (WEB + "client_cert_secret: tokn", 3, "Did you mean `token`?"),
        (WEB + "client_cert_secret: login", 3, "must be a generic secret"),
        (WEB + "client_key_secret: token", 3, "there is no certificate"),
        ("type: web\nendpoint: http://a.example\nclient_cert_secret: token", 3, "only over TLS"),
        (output("{{ nope }}"), 2, "`nope` is not defined"),
        (output("{{ vars.a }}"), 2, "Did you mean `_vars`?"),
        (output("{{ api }}"), 2, "Did you mean `_proj.api`?"),
        (output("{{ _vars.nme }}") + "variables: {name: {type: text}}", 2, "Did you mean `name`?"),
        (output("{{ _proj.apy }}"), 2, "Did you mean `api`?"),
        (output("{{ _sys.runid }}"), 2, "Did you mean `run_id`?"),
        (output("{{ 1 | uper }}"), 2, "Did you mean `upper`?"),
        (output("{{ 1 | sign }}") + "functions: [sign]", 2, "sign(value)"),
        (output("{% if 1 %}"), 2, "syntax error"),
        (output("{{ env_var('A') }}"), 2, "only in snoweaver.yml"),
        (output("{{ plain() }}"), 2, "Add `helpers` to the job's `macros`"),
        (output("{{ sign(1) }}"), 2, "Add `sign` to the job's `functions`"),
        (output("{{ plain() }}") + "macros: [helper]", 3, "Did you mean `helpers`?"),
        (output("{{ sign(1) }}") + "functions: [sing]", 3, "no function 'sing'"),
        (output("{{ _secrets.t }}"), 2, "not available in `output`"),
        (output("{{ call_proc('ad', 1) }}"), 2, "Did you mean `add`?"),
        (output("{{ call_proc('cell') }}"), 2, "`cell` is a function"),
        (output("{{ call_proc('add') }}"), 2, "does not pass `add` its `a`"),
        (output("{{ call_proc('add', 1, 2, 3) }}"), 2, "too many"),
        (output("{{ call_proc('add', 1, c=2) }}"), 2, "no argument `c`"),
        (output("{{ call_proc('add', 1, a=2) }}"), 2, "twice"),
        (output("{{ call_proc(job='add', a=1) }}"), 2, "first, without `job=`"),
        (output("{{ call_proc(job=_sys.job) }}"), 2, "first, without `job=`"),
        (output("{{ call_proc('add', 1) }}") + "instance: function", 2, "only procedures"),
        (output("{{ added() }}") + "macros: [helpers]", 2, "macros/helpers.j2:4"),
        (GENERIC + "output_format: json", 2, "not valid JSON"),
        (GENERIC + "instance: function\nsave_results: true", 4, "only procedures"),
        (GENERIC + "on_error: continue", 3, "no rows"),
        (GENERIC + 'save_results: true\nscope: "{{ _sys.job }}"', 4, "cannot be a template"),
        (GENERIC + "variables:\n  a: {type: text, default: x}\n  b: {type: text}", 5, "the end"),
        (GENERIC + "variables:\n  a: {type: text}\n  A: {type: text}", 5, "letter case"),
        (GENERIC + "variables:\n  a: {type: number, default: x}", 4, "must be a number"),
        (GENERIC + "variables:\n  a: {type: number, scale: 0, default: 0.5}", 4, "NUMBER(38,0)"),
        (GENERIC + "variables:\n  a: {type: array, test_value: {}}", 4, "must be a list"),
        (GENERIC + "variables:\n  a: {type: boolean, default: maybe}", 4, "true or false"),
        (GENERIC + "variables:\n  a: {type: text, scale: 2}", 4, "for numbers"),
        (WEB + "secrets: {t: tokn}", 3, "Did you mean `token`?"),
        (WEB + 'headers: {A: "{{ _secrets.t }}"}', 3, "not among this job's `secrets`"),
        (WEB + 'secrets: {t: token}\nparams: {a: "{{ _secrets.t.password }}"}', 4, "alone"),
        (WEB + 'secrets: {t: login}\nparams: {a: "{{ _secrets.t.user }}"}', 4, ".username"),
        (WEB + 'secrets: {t: token}\nposthook: "{{ _secrets.t }}"', 4, "Secrets work only"),
        (WEB + 'secrets: {t: token}\nmacros: helpers\nposthook: "{{ outer() }}"', 5, "j2:3"),
        (
            'type: web\nsecrets: {t: token}\nendpoint: "https://a.io/{{ _secrets.t }}"',
            3,
            "url_path",
        ),
        ('type: web\nprehook: "{% set a = 1 %}"\nendpoint: "https://a.io/{{ a }}"', 3, "pre-hook"),
        (WEB + 'params: {a: "{{ _response }}"}', 3, "not available in `params`"),
        (WEB + 'params: {a: "{{ _prehook }}"}', 3, "no `prehook`"),
        (WEB + 'params: {"{{ nope }}": 1}', 3, "`nope`"),
        (WEB + "params: a=1&b=2", 3, "must be a mapping"),
        (WEB + "fail_when: not _response.ok", 3, '"{{ not _response.ok }}"'),
        (WEB + "replace_response: true", 3, "no `posthook`"),
        (WEB + "auth: {type: bearer, token: x}\nheaders: {authorization: y}", 4, "Keep one"),
        (WEB + "headers: {A B: y}", 3, "cannot name a header"),
        (WEB + "payload_format: text\npayload: {a: 1}", 4, "must be text"),
        (WEB + "payload_format: multipart\npayload: {a: {file: x, name: y}}", 4, "filename"),
        (
            WEB + "instance: function\npayload_format: multipart\npayload: {a: {file: x}}",
            5,
            "stage",
        ),
        (WEB + "response_format: file", 3, "needs a `filepath`"),
        (WEB + "response_format: file\nfilepath: a\ninstance: function", 3, "stage"),
        (WEB + "filepath: a", 3, "response_format: file"),
        (WEB + "ca_bundle: ../ca.pem", 3, "not a file in the project"),
        (WEB + "ca_bundle: snoweaver.yml", 3, "no certificate"),
        (PAGED, 3, "no `paginate`"),
        (WEB + "paginate: {type: page}", 3, "never uses `_page`"),
        (PAGED + "paginate: {type: cursor}", 4, "needs `next`"),
        (PAGED + 'paginate: {type: page, next: "{{ _response.n }}"}', 4, "takes no `next`"),
        (PAGED + "paginate: {type: offset, start: a}", 4, "whole number"),
        (LOAD + CURSOR + "}", 5, "needs `save_results`"),
        (LOAD + CURSOR + "}\ninstance: table_function", 5, "state"),
        (LOAD + CURSOR + ", per: [a]}\nsave_results: true", 5, "not a variable"),
        (LOAD + CURSOR + ", lookback: -1}\nsave_results: true", 5, "negative"),
        ("type: web\nendpoint: api.example.com/a", 2, "https://"),
        ("type: web\nendpoint: https://me:pw@example.com", 2, "type: basic"),
        ('type: web\nendpoint: "https://{{ _sys.job }}.example.com"', 2, "`hosts: ["),
        ('type: web\nendpoint: "{{ _proj.apy }}/a"', 2, "Did you mean `api`?"),
        (WEB + "hosts: ['*.com']", 3, "wildcard"),
        (WEB + "hosts: [a.io/path]", 3, "not a host"),
        (SSH.replace(PIN, ""), 1, "snoweaver trust j"),
        (SSH.replace(PIN, "host_key: yes\n"), 4, "public key"),
        (SSH.replace("sftp.example.com", "me@a.io:22"), 2, "not a host name"),
        (SSH.replace("login", "token"), 3, "Add `username`"),
        (SSH + "passphrase_secret: token", 6, "auth_type: key"),
        (SSH + "auth_type: key\npassphrase_secret: login", 7, "generic secret"),
        (SSH + "port: 0", 6, "not a port"),
        (SFTP + "operation: download", 6, "needs a `filepath`"),
        (SFTP + "operation: upload\nfilepath: a\ninstance: function", 8, "stage"),
        (SFTP + "operation: download\nfilepath: a\nonly_new: true", 8, "`match`"),
        (SFTP + "operation: list\nmatch: a/*.csv", 7, "slash"),
        (SFTP + "operation: list\nafter: delete", 7, "moves no file"),
        (SFTP + "operation: upload\nfilepath: a\nafter: {move: /b}", 8, "Did you mean `move_to`?"),
    ],
)
def test_a_mistake_is_told_once_with_its_line(project, only_error, text, line, words):
    project.job("j", text)
    only_error(f"jobs/j.yml:{line}", words)


@pytest.mark.parametrize(
    "text",
    [
        output("{{ plain() }}{{ sign(1) }}") + "macros: [helpers]\nfunctions: [sign]",
        output("{% if 1 %}{% set a = 1 %}{% endif %}{{ a }}{{ b | default(2) }}{{ now() }}"),
        output("{{ call_proc('ADD', A=1) }}{{ call_proc('add', **{'a': 1}) }}"),
        output("{% raw %}{{ nope }}{% endraw %}") + "description: Prints {{ nope }}",
        GENERIC + "variables: {order: {type: text}, select: {type: text, default: null}}",
        WEB + 'prehook: "{% set a = _secrets.t %}"\nsecrets: {t: token}\nheaders: {A: "{{ a }}"}',
        WEB + 'macros: [helpers]\nparams: {p: "{{ page() }}"}\npaginate: {type: page}',
        WEB + "paginate: {type: link_header}",
        SFTP + "operation: list\ninstance: table_function",
    ],
)
def test_a_sound_job_passes_in_silence(project, check, text):
    project.job("j", text)
    assert check() == check(level="warning") == []


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (WEB + "method: post\ninstance: function", 4, "POST twice"),
        (WEB + "method: PATCH\ninstance: table_function", 4, "PATCH twice"),
        (SSH + "instance: function", 6, "command twice"),
        (WEB + "payload: {a: 1}", 3, "method: POST"),
        (GENERIC + "scope: a", 3, "no effect"),
        (WEB + 'method: POST\nretry: {when: "{{ true }}"}', 4, "retry.unsafe"),
        (WEB + "method: PATCH\nretry: {statuses: [500]}", 4, "retry.unsafe"),
        (WEB + 'retry: {attempts: 1, wait: "{{ 1 }}"}', 3, "one attempt"),
        (WEB + 'instance: function\nrecords: "{{ [] }}"\nconcurrency: 4', 5, "a row at a time"),
        (WEB + "payload_format: form\nomit_nulls: true", 4, "no effect"),
        (WEB + 'records: "{{ _response }}"\nsave_results: true\n' + CURSOR + "}", 5, "_since"),
    ],
)
def test_warnings(project, check, only_error, text, line, words):
    project.job("j", text)
    only_error(f"jobs/j.yml:{line}", words, level="warning")
    assert check() == []


@pytest.mark.parametrize("style", ["|", "|-", ">", '"', "'", ""])
def test_the_line_inside_a_long_template_is_named(project, only_error, style):
    opening, closing = (f"{style}\n  ", "") if style[:1] in ("|", ">") else (f"\n  {style}", style)
    body = "one {{ 1 }}\n\n  two\n  {{ nope }} three\n  four"
    project.job("j", f"type: generic\noutput: {opening}{body}{closing}\n")
    only_error("jobs/j.yml:6", "`nope`")


def test_one_run_reports_every_kind_of_mistake(project, check):
    project.write("snoweaver.yml", SETTINGS + "colour: red")
    project.write("macros/bad.j2", "{% macro a() %}{{ nope }}{% endmacro %}")
    project.job(
        "j",
        """
        type: web
        instance: function
        endpoint: {{ _proj.api }}/a
        method: FETCH
        headrs: {}
        save_results: true
        params: {a: "{{ _vars.a }}"}
        """,
    )
    places = [error.partition(": ")[0] for error in check()]
    jobs = [f"jobs/j.yml:{line}" for line in range(3, 8)]
    assert places == [*jobs, "macros/bad.j2:1", "snoweaver.yml:6"]


def test_a_wrong_type_or_variable_hides_no_mistake_in_a_template(project, check):
    project.job("j", 'type: generi\nvariables: {a: {type: txt}}\noutput: "{{ _vars.a ~ _vars.b }}"')
    errors = check()
    assert [error.partition(": ")[0] for error in errors] == [f"jobs/j.yml:{n}" for n in (1, 2, 3)]
    assert "`_vars.b`" in errors[2]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("jobs/add.yml", "type: ["),
        ("jobs/add.yml", GENERIC + "variabels: {a: {type: number}}"),
        ("macros/helpers.j2", "{% macro plain() %}{% if %}"),
        ("macros/helpers.j2", b"\xff"),
        ("functions/sign.py", "def sign(:"),
        ("snoweaver.yml", "name: ["),
        ("snoweaver.yml", SETTINGS.replace("variables", "varables")),
        ("snoweaver.yml", SETTINGS.replace("generic_string", "string")),
    ],
)
def test_a_broken_file_is_not_blamed_on_those_that_use_it(project, check, file, text):
    project.job(
        "user",
        WEB + "macros: [helpers]\nfunctions: [sign]\nsecrets: {t: token}\n"
        "prehook: \"{{ call_proc('add', a=sign(plain())) }}{{ _secrets.t }}\"",
    )
    project.write(file, text)
    assert [error.partition(":")[0] for error in check()] == [file]


def test_inspecting_leaves_out_only_what_is_broken(project):
    project.write("functions/sign.py", "def sign(:")
    project.job("signer", GENERIC + "functions: [sign]")
    project.job("bad", "type: generic")
    found = inspect_project(project.root)
    assert list(found.jobs) == ["add", "cell"]
    assert found.job("ADD")[0] == "add"
    with pytest.raises(ProjectError, match="`output` is missing"):
        found.job("bad")
    with pytest.raises(UsageError, match="Did you mean `cell`"):
        found.job("cells")


def test_a_job_without_a_host_key_can_be_loaded_to_pin_one(project):
    project.job("j", SSH.replace(PIN, ""))
    assert "j" not in inspect_project(project.root).jobs
    assert "j" in inspect_project(project.root, require_host_keys=False).jobs


@pytest.mark.parametrize(
    ("name", "instance", "words"),
    [
        ("get-user", "procedure", "get_user.yml"),
        ("2fa", "procedure", "job_2fa.yml"),
        ("select", "procedure", "reserved word"),
        ("translate", "function", "built in"),
    ],
)
def test_names_that_snowflake_refuses(project, only_error, name, instance, words):
    project.job(name, f"{GENERIC}instance: {instance}")
    only_error(f"jobs/{name}.yml:1", words)


def test_a_pasted_secret_is_not_printed(project, check):
    project.job("j", WEB + "secrets: {t: sk_live_4eC39HqLyjWD}")
    [error] = check()
    assert "4eC39" not in error


@pytest.mark.parametrize(
    ("text", "hosts"),
    [
        (WEB, ["api.example.com:443"]),
        ('type: web\nendpoint: "HTTP://A.io?{{ _sys.job }}"', ["a.io:80"]),
        ("type: web\nendpoint: https://bücher.example:8443", ["xn--bcher-kva.example:8443"]),
        (
            'type: web\nendpoint: "https://{% if _proj.port %}a{% else %}b{% endif %}.io/x"',
            ["a.io:443"],
        ),
        (
            'type: web\nendpoint: "{{ _proj.api }}{{ _sys.job }}"\nhosts: ["*.B.io", "c.io:0"]',
            ["*.b.io:443", "c.io:0"],
        ),
        (
            'type: web\nendpoint: "{{ _auth.url }}/a"\nhosts: "{{ _proj.api }}"\n'
            "auth: {type: oauth2_jwt, token_url: 'https://t.io/t', private_key: x}",
            ["api.example.com:443", "t.io:443"],
        ),
        (SSH, ["sftp.example.com:22"]),
        (SSH + 'port: "{{ _proj.port }}"\nhosts: [b.io]', ["b.io:2222", "sftp.example.com:2222"]),
        (SSH + 'port: "{{ _vars.p }}"\nvariables: {p: {type: number}}', ["sftp.example.com:0"]),
        (GENERIC, []),
    ],
)
def test_hosts_are_derived(project, text, hosts):
    project.job("j", text)
    assert load_project(project.root).hosts_of("j") == hosts


def test_callees_are_found_through_macros(project):
    project.job("a", output("{{ added() }}") + "macros: [helpers]\nvariables: {n: {type: number}}")
    project.job("b", output("{{ plain() }}") + "macros: [helpers]")
    project.job("c", output("{{ call_proc(_sys.job) }}"))
    found = load_project(project.root)
    assert [found.callees_of(job) for job in "abc"] == [["add"], [], ["a", "add", "b", "c"]]


def test_only_the_certificates_of_a_ca_bundle_are_deployed(project):
    certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    project.write("certs/ca.pem", certificate.replace("CERTIFICATE", "PRIVATE KEY") + certificate)
    project.job("j", WEB + "ca_bundle: certs/ca.pem")
    assert load_project(project.root).needs["j"].ca_bundle == certificate


def script(*lines):
    return "".join(f"# {line}\n" for line in ("/// script", *lines, "///")) + "def sign(): ...\n"


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("\ndef sign(:", 2, "not valid Python"),
        ("\nreturn 1", 2, "not valid Python"),
        ("def signs(): ...", 1, "does not define `sign`"),
        ("async def sign(): ...", 1, "async"),
        ("def sign():\n    from . import other", 2, "neighbours"),
        (script("dependencies = [", '"a",', '"b~=1.0",', "]"), 4, "b~=1.0"),
        (script('dependencies = ["a[extra]"]'), 2, "extras"),
        (script("dependencies = [a]"), 2, "TOML"),
        (script('dependences = ["a"]'), 2, "Did you mean `dependencies`?"),
        ("# /// script\ndef sign(): ...", 1, "never ends"),
    ],
)
def test_mistakes_in_a_function(project, only_error, source, line, words):
    project.write("functions/sign.py", source.encode())
    only_error(f"functions/sign.py:{line}", words)


def test_a_function_is_read_but_not_run(project):
    source = script('dependencies = ["PyJWT >= 2, <3", "lxml"]') + "raise SystemExit\n"
    project.write("functions/sign.py", source.replace("\n", " \r\n").encode("utf-8-sig"))
    assert load_project(project.root).functions["sign"].packages == ["pyjwt<3,>=2", "lxml"]


def test_any_host_is_allowed_only_on_the_web_ports(tmp_path):
    project = Scratch(tmp_path)
    job = "{type: web, endpoint: 'https://example.com/', hosts: ['0.0.0.0', '0.0.0.0:%d']}"
    project.job("wide", job % 80)
    assert project.cli("check").code == 0
    project.job("wide", job % 8443)
    assert "only on 80 and 443" in project.fails("check", code=2)


def test_records_are_judged_by_the_libraries_that_the_job_lists(project, check):
    project.write("macros/keeps.j2", "{% macro rows(r) %}{{ r.data }}{% endmacro %}")
    project.write("macros/drops.j2", "{% macro rows(r) %}{{ r.data | unique }}{% endmacro %}")
    paged = (
        WEB + 'params: {p: "{{ _page }}"}\npaginate: {type: page}\n'
        'records: "{{ json_loads(rows(_response)) }}"\n'
    )
    project.job("a", paged + "macros: [keeps]")
    project.job("b", paged + "macros: [drops]")
    [error] = check()
    assert error.startswith("jobs/b.yml") and "leaves records out" in error
