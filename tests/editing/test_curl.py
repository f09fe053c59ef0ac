"""A job made from a curl command sends what curl itself sends."""

import email
import json
import re
import shutil
import subprocess
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from dotenv import dotenv_values

from tests.support import Scratch, serving

# Every credential holds the word "hush", so that a leak is easy to look for.
SAME_AS_CURL = {
    "plain": "curl URL/users/7",
    "browser": r"""curl 'URL/api/search?q=a+b%26c&tag=x&tag=y&page_token=7' \
      -H 'accept: application/json, text/plain, */*' \
      -H 'sec-ch-ua: "Chromium";v="130", "Not?A_Brand";v="99"' \
      -H 'content-type: application/json' \
      -H 'x-csrf-token: hush-csrf-1' \
      -H 'referer: https://app.example.com/in?access_token=hush-link&tab=1' \
      -b 'sid=hush; theme="dark #1"' \
      --data-raw $'{"text":"it\'s \\"é\\"\\n","n":12345678901234567890.10,"on":[true,null,"007"]}' \
      --compressed""",
    "docs": """curl -sL -XPUT --url URL --header "Authorization: Bearer hush.token" --json '{}'""",
    "braces": """curl -g 'URL/{{a}}?q={{b}}' -H 'X-A: {{ 1 }} {% if %} {# c #}' \
      --json '{"{{k}}": "{{ 7 * 7 }}", "r": "{% endraw %} {%- endraw -%} {{", "end": "{"}'""",
    "braces_in_text": r"""curl URL -H 'Content-Type: text/plain' -d $' {{ a }}\r\n{% b %}\n'""",
    "login": "curl -u 'ada:hush \"$x\\ #1' URL",
    "key_as_user": "curl URL -u hush_key_123: -d amount=2000 -d 'metadata[a]=1'",
    "colon": "curl URL --user ada:hush:more",
    "user_info": "curl http://ada:hush%40word@HOST/in",
    "token_scheme": "curl URL -H 'Authorization: Token hush1' -H 'X-API-Key: hush2' -H 'X-Empty;'",
    "query_key": "curl 'URL/?flag&apiKey=hush%2Bq&a=1&b=2&a=3&raw=%FF'",
    "get": "curl -G URL -d a=1 --data-urlencode 'q=x y&z' --data-urlencode token=hush",
    "form": "curl URL -d grant_type=password -d client_secret=hush1 -d 'password=hush+2&n=012'",
    "odd_form": "curl URL -d 'a=1&b&a=2&password=hush%21'",
    "json_without_type": """curl URL -d '{"auth": {"user": "ada", "password": "hush"}}'""",
    "repeated_keys": """curl URL --json '{"a": 1, "a": 2, "api_key": "hush\\"x"}'""",
    "repeated_secret": "curl URL -H 'X-Token: hush-twice' -H 'X-Other: id hush-twice;'",
    "xml": """curl URL -H 'Content-Type: text/xml' -d '<a><Password>hush&amp;1</Password></a>'""",
    "graphql": r"""curl URL --json '{"query": "mutation { login(password: \"hush\") { id }}"}'""",
    "token_in_path": "curl URL/hook/ghp_hush4567890123456789/send -d a=1",
    "multipart": "curl URL -F note='a b' -F api_key=hush --form-string 'at=@home'",
    "written_out_multipart": r"""curl URL -H 'Content-Type: multipart/form-data; boundary=B' \
      --data-raw $'--B\r\nContent-Disposition: form-data; name="pwd"\r\n\r\nhush\r\n--B--\r\n'""",
    "here_document": """curl URL --json @- <<END\n{"a": "\\"b\\"", "pwd": "hush"}\nEND""",
    "page_token": "curl 'URL/a;jsessionid=hush?page_access_token=hush2' -H 'X-Shop-Key: hush3'",
    "escaped_brackets": r"curl 'URL/?filter\[status\]=open&q=\{a\}'",
    "kept_backslashes": r"curl --globoff 'URL/?q=\[a\]'",
    "carets": r"""curl "URL/?q=a=1^b=2" --json "{\"re\": \"^[a-z]\"}" -H 'X-A: "^[a]"'""",
    "conditional_write": "curl -X PUT URL -H 'If-None-Match: *' --json '{}'",
    "agent": "curl -X DELETE -A probe/1 -e http://a.example -r 0-9 URL -H 'Accept:'",
}  # fmt: skip
CLIENTS_OWN = {"accept-encoding", "content-length", "user-agent", "accept"}


@pytest.fixture(scope="module")
def server():
    received = []

    def answer(request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        received.append((request.command, request.path, headers, request.body))
        return 200, {}

    with serving(answer) as url:
        yield url, received


@pytest.fixture(scope="module")
def converted(tmp_path_factory, server):
    url, _ = server
    project = Scratch(tmp_path_factory.mktemp("curl"))
    commands, printed = {}, ""
    for name, command in SAME_AS_CURL.items():
        commands[name] = command.replace("URL", url).replace("HOST", url.removeprefix("http://"))
        outcome = project.cli("job", "new", f"j_{name}", "--from-curl", commands[name])
        assert outcome.code == 0, (name, outcome.err)
        printed += outcome.out + outcome.err
    with project.open() as workspace:
        yield project, workspace, commands, printed


def meaning(request, command):
    method, target, headers, body = request
    kind = headers.get("content-type", "")
    if kind.startswith("multipart/"):
        message = email.message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + body)
        body = [(part["Content-Disposition"], part.get_payload()) for part in message.get_payload()]
        headers = headers | {"content-type": kind.partition(";")[0]}
    elif body.startswith(b'{"'):
        body = json.loads(body, parse_float=str, object_pairs_hook=list)
    elif "urlencoded" in kind:
        body = parse_qsl(body.decode(), keep_blank_values=True)
    parts = urlsplit(target)
    fields = parse_qsl(parts.query, keep_blank_values=True, errors="surrogateescape")
    ignored = {name for name in CLIENTS_OWN if f"{name}:" not in command.lower()}
    ignored -= {"user-agent"} if " -A " in command else set()
    kept = {name: value for name, value in headers.items() if name not in ignored}
    return method, unquote(parts.path), sorted(fields, key=lambda field: field[0]), kept, body


@pytest.mark.skipif(not shutil.which("curl"), reason="compares with curl itself")
@pytest.mark.parametrize("name", SAME_AS_CURL)
def test_the_job_sends_what_curl_sends(converted, server, name):
    _, workspace, commands, _ = converted
    _, received = server
    received.clear()
    direct = 'curl() { command curl -q --noproxy "*" "$@"; }; '
    subprocess.run(["bash", "-c", direct + commands[name]], check=True, capture_output=True)
    workspace.call(f"j_{name}")
    from_curl, from_job = (meaning(request, commands[name]) for request in received)
    assert from_job == from_curl


def test_credentials_reach_only_the_ignored_env_file(converted):
    project, _, _, printed = converted
    assert "hush" not in printed
    for path in project.root.rglob("*.yml"):
        assert "hush" not in path.read_text(), path.read_text()
    assert ".env" in (project.root / ".gitignore").read_text().split()
    assert (project.root / ".env").stat().st_mode & 0o777 == 0o600


def settings_from(project, command, name="pasted"):
    outcome = project.cli("job", "new", name, "--from-curl", "-", stdin=command)
    assert outcome.code == 0, outcome.err
    return project.cli("job", "show", name, "--format", "json").json["properties"]


@pytest.mark.parametrize(
    "command",
    [
        'curl ^"https://a.example/?q=1^&r=^%^20^" ^\r\n -H ^"content-type: application/json^" ^\r\n'
        '  --data-raw ^"^{^\\^"a^\\^":^\\^"b c^\\^"^}^"',
        'curl "https://a.example/?q=1&r="%"20" -H "content-type: application/json" '
        '--data-raw "{""a"":""b c""}"',
        'curl.exe ^"https://a.example/?q=1^&r=^%^20^" -H ^"content-type: application/json^" '
        '--data-raw ^"{\\"a\\":\\"b c\\"}^"',
        'curl.exe "https://a.example/?q=1&r=%20" `\n  -H "content-type: application/json" `\n'
        """  -d '{"a":"b c"}'""",
        "\ufeff# Try it\n$ curl 'https://a.example/?q=1&r=%20' \\  \r\n"
        """\u00a0 -H content-type:application/json -d "{\\"a\\":\\"b c\\"}" | jq .\n""",
    ],
)  # fmt: skip
def test_each_shell_and_sloppy_copy_gives_one_job(project, command):
    assert settings_from(project, command) == {
        "type": "web",
        "method": "POST",
        "endpoint": "https://a.example/",
        "params": {"q": "1", "r": " "},
        "payload": {"a": "b c"},
    }


def test_shell_variables_become_secrets_to_set_and_arguments(project, monkeypatch):
    monkeypatch.setenv("ACME_KEY", "from-the-shell")
    command = 'curl "https://a.example/u/${USER_ID}" -H "Authorization: Bearer $ACME_KEY"'
    outcome = project.cli("job", "new", "user", "--from-curl", command)
    assert "Set SNOWEAVER_SECRET_USER_ACME_KEY in .env" in outcome.err
    assert not (project.root / ".env").exists()
    assert "https://a.example/u/7\n" in project.cli("preview", "user", "user_id=7").out


@pytest.mark.parametrize(
    "credential",
    [
        "-H 'Authorization: Bearer <YOUR_TOKEN>'",
        "-H 'Authorization: Token {{token}}'",
        "-H 'Authorization: Bearer access_token'",
        "-H 'X-Api-Key: YOUR_API_KEY'",
        "-H 'Authorization: \u2022\u2022\u2022\u2022\u2022\u2022'",
        "-u sk_test_xxxxxxxx:",
        "-u '<email>:<api token>'",
        "-d client_secret=your-client-secret",
    ],
)
def test_a_placeholder_becomes_a_secret_to_fill_in(project, credential):
    outcome = project.cli("job", "new", "a", "--from-curl", f"curl https://a.example {credential}")
    assert re.search(r"Set SNOWEAVER_SECRET_A_\w+.* in \.env", outcome.err)
    assert not (project.root / ".env").exists()


def test_a_placeholders_word_stays_where_it_is_ordinary_text(project):
    command = "curl https://a.example/access_token/info -H 'Authorization: Bearer access_token'"
    settings = settings_from(project, command, "a")
    assert settings["endpoint"] == "https://a.example/access_token/info"
    assert settings["auth"]["type"] == "bearer"


def test_headers_that_would_break_the_job_are_left_out(project):
    types = "-H 'Content-Type: application/json' -H 'Content-Type: multipart/form-data; boundary=B'"
    assert "headers" not in settings_from(project, f"curl a.example {types} -F a=1", "form")
    twice = "-H 'Content-Type: application/json' " * 2
    assert settings_from(project, f"curl a.example {twice} -d '[1]'", "twice")["payload"] == [1]
    cached = "curl a.example -H 'If-None-Match: W/\"1\"' -H 'If-Modified-Since: today' -H 'X-A: b'"
    assert settings_from(project, cached, "cached")["headers"] == {"X-A": "b"}


def test_a_known_value_reuses_its_secret_and_no_other_is_overwritten(project):
    project.write(".env", b"SNOWEAVER_SECRET_A_TOKEN=mine")
    command = "curl https://a.example -H 'Authorization: Bearer theirs'"
    assert settings_from(project, command, "a")["secrets"] == {"token": "a_token_2"}
    assert settings_from(project, command, "b")["secrets"] == {"token": "a_token_2"}
    assert dotenv_values(project.root / ".env") == {
        "SNOWEAVER_SECRET_A_TOKEN": "mine",
        "SNOWEAVER_SECRET_A_TOKEN_2": "theirs",
    }


def test_a_webhook_keeps_its_secret_path_out_of_the_job(project):
    settings = settings_from(project, "curl https://hooks.slack.com/services/T0/B0/hush -d a=1")
    assert settings["endpoint"] == "https://hooks.slack.com/services"
    assert settings["auth"] == {"type": "url_path", "path": "{{ _secrets.webhook }}"}
    project.cli("job", "new", "typed", "--endpoint", f"{settings['endpoint']}/T0/B0/hush")
    typed = project.cli("job", "show", "typed", "--format", "json").json["properties"]
    assert (typed["endpoint"], typed["auth"]) == (settings["endpoint"], settings["auth"])


def test_data_that_only_sounds_secret_stays_in_the_job(project):
    body = {"max_tokens": 500, "project": {"key": "OPS"}, "nextToken": "a1", "author": "Ada"}
    assert settings_from(project, f"curl a.example --json '{json.dumps(body)}'")["payload"] == body


def test_files_come_from_the_stage(project):
    settings = settings_from(project, "curl https://a.example -F 'doc=@in/a.csv;type=text/csv'")
    assert settings["payload"] == {"doc": {"file": "a.csv", "content_type": "text/csv"}}
    settings = settings_from(project, "curl -T a.csv https://a.example/up/", "upload")
    assert (settings["method"], settings["endpoint"]) == ("PUT", "https://a.example/up/a.csv")


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("--proxy http://p.example", "option --proxy "),
        ("-E client.pem:hush", "`client_cert_secret`"),
        ("--aws-sigv4=hush", "option --aws-sigv4 "),
        ("-sE hush.pem", "option -E "),
        ("-I", "HEAD"),
        ("-H \u201cX: hush\u201d", "curly quote"),
        ("-H 'X: hush", "never closed"),
        ("-H X-Key: hush", "2 URLs"),
        ('-H "X: $(cat hush)"', "shell computes"),
        ("-b hush.txt", "names a file"),
        ("-d", "needs a value"),
        ("-d @-", "standard input"),
        (r"-d $'\xff'", "not UTF-8"),
        ('--data "a=b^&c=d"', "bash (POSIX)"),
        ("--data 'a=b^&c=d'", "bash (POSIX)"),
        ('^\n  --data "a=b^&c=d"', "bash (POSIX)"),
        (r'--data "^{^\^"a^\^":1^}"', "bash (POSIX)"),
        ('--data "a=""$A"', "bash (POSIX)"),
        ("-m soon", "`timeout`"),
        ("; curl https://b.example", "more than one"),
    ],
)
def test_what_cannot_be_carried_over_is_refused(project, rest, cause):
    command = f"curl https://a.example -u ada:hush {rest}"
    said = project.fails("job", "new", "a", "--from-curl", command, code=2)
    assert cause in said
    assert "hush" not in said
    assert [path.name for path in project.root.iterdir()] == ["snoweaver.yml"]


def test_no_secret_goes_into_an_env_file_that_git_tracks(project):
    project.write(".env", "A=1\n")
    for command in (["init", "-q"], ["add", ".env"]):
        subprocess.run(["git", *command], cwd=project.root, check=True)
    said = project.fails("job", "new", "a", "--from-curl", "curl a.example -u a:bc", code=2)
    assert "Git tracks .env" in said
    assert (project.root / ".env").read_text() == "A=1\n"


def test_a_random_value_is_hidden_in_a_header_and_pointed_out_elsewhere(project):
    a, b, c, d, e = (f"{letter}9f8e7d6c5b4a3928170f5e4" for letter in "abcde")
    command = (
        f"curl 'a.example/v6/{a}?wskey={b}&k={c}&user_id={e}' -H 'X-Acme: {d}' -H 'X-Org: {e}'"
    )
    said = project.cli("job", "new", "a", "--from-curl", command).err
    text = (project.root / "jobs/a.yml").read_text()
    assert [text.count(value) for value in (a, b, c, d, e)] == [1, 0, 1, 0, 2]
    assert re.findall(r"`(\S+)` may hold", said) == ["endpoint", "params.k"]


def test_credentials_in_flags_become_secrets_too(project, files):
    sent = []
    with serving(lambda request: sent.append(request) or (200, {})) as url:
        flags = ["--endpoint", f"{url}/?q={{{{ _vars.q }}}}&api_key=hush%2B1", "--param", "n=1"]
        outcome = project.cli("job", "new", "a", *flags, "--header", "Authorization: Token hush2")
        project.call("a", "q=x")
    assert sent[0].path == "/?q=x&n=1&api_key=hush%2B1"
    assert sent[0].headers["Authorization"] == "Token hush2"
    assert "hush" not in outcome.out + outcome.err + files()["jobs/a.yml"].decode()
