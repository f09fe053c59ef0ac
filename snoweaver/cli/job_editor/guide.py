"""The guided editor: the questions that each type of job needs, then a review before saving."""

from dataclasses import replace

from snoweaver.cli.display.jobs import (
    cancellable,
    report_preview,
    report_saved,
    warn_of_credentials,
)
from snoweaver.cli.display.output import print_code, print_problems, say
from snoweaver.cli.job_editor.external import copy_path
from snoweaver.cli.job_editor.flags import Flags, apply_flags
from snoweaver.cli.job_editor.form import TerminalForm
from snoweaver.cli.job_editor.questions import ask_choice, ask_for_curl, ask_text, ask_yes, asking
from snoweaver.editing.changes import ChangedOnDisk
from snoweaver.editing.curl import fill_from_curl
from snoweaver.editing.curl.literals import hide_credentials
from snoweaver.editing.job_drafts import JobDraft
from snoweaver.editing.job_edits import check_new_name
from snoweaver.errors import UsageError
from snoweaver.project.models import JOB_TYPES
from snoweaver.project.models.paging import PAGING_STYLES
from snoweaver.project.yaml.writer import dump_yaml
from snoweaver.workspace.jobs import Jobs

_NO_BASE = "(none)"
_STARTS = {
    "web": "an HTTP request",
    "curl": "an HTTP request, from a curl command",
    "generic": "a template",
    "ssh": "a command on a server",
    "sftp": "files to or from a server",
}
_INSTANCES = {
    "procedure": "CALL it; it can save results and move files",
    "function": "one value for each row of a query",
    "table_function": "rows, in a FROM clause",
}
_LOGINS = {
    "none": "",
    "bearer": "a token",
    "header": "an API key in a header",
    "query": "an API key in the query",
    "basic": "a user name and password",
    "oauth2": "a client's id and secret",
    "refresh": "an OAuth 2 refresh token",
    "aws": "an AWS access key",
    "other": "choose from every type of `auth`",
}
_FORMATS = {"csv": "", "xlsx": "Excel", "jsonl": "a JSON value on each line", "json": "", "xml": ""}
_PAGING_NOTES = {
    "page": "a page number",
    "offset": "a count of records to skip",
    "cursor": "a cursor from each reply",
    "next_url": "a URL in each reply",
    "link_header": "the Link header",
}


def guide_new(jobs: Jobs, name: str | None, flags: Flags) -> None:
    project = jobs.project()
    if name is not None:
        check_new_name(project, name)
    if flags.plain.get("type", "web").lower() not in JOB_TYPES:
        raise UsageError(f"--type must be one of {', '.join(JOB_TYPES)}.")
    with asking("Give flags instead, as in `snoweaver job new NAME --type web --endpoint URL`."):
        name = name or ask_text(
            "Name of the job:", check=lambda text: check_new_name(project, text)
        )
        job = jobs.draft(name, is_new=True)
        form = TerminalForm(job)
        if base := flags.plain.get("extends") or _ask_base(job):
            apply_flags(job, replace(flags, plain=flags.plain | {"extends": base}))
            _from_base(form)
            _review(form)
            return
        kind = flags.plain.get("type", "").lower() or ask_choice("What does it do?", _STARTS)
        if kind == "curl":
            _from_curl(job)
        else:
            form.put("type", kind)
        apply_flags(job, flags)
        if "description" not in flags.plain:
            form.ask("description", "Description:", "optional")
        if kind not in ("curl", "sftp") and "instance" not in flags.plain:
            form.choose("instance", "How will SQL use it?", _INSTANCES)
        if kind != "curl":
            say("Write {{ _vars.NAME }} in any answer to take an argument.", "dim")
            {"web": _web, "generic": _generic, "ssh": _ssh, "sftp": _sftp}[kind](form)
            if not any(map(form.get, ("instance", "filepath", "load"))) and kind != "sftp":
                form.ask("save_results", "Save the output in the RESULTS table?")
        _review(form)


def _ask_base(job: JobDraft) -> str | None:
    bases = dict.fromkeys(job.project.base_files, "")
    base = bases and ask_choice("Take keys from a base?", {_NO_BASE: ""} | bases)
    return base if base and base != _NO_BASE else None


def _from_base(form: TerminalForm) -> None:
    _show_inherited(form.job)
    if form.get("type") == "web":
        _ask_endpoint(form, "URL:", "/tickets")
    if form.job.model:
        _change_keys(form)


def _show_inherited(job: JobDraft) -> None:
    if job.inherited:
        say(f"From the base {job.settings['extends']}:", "bold")
        print_code(dump_yaml(job.inherited), "yaml")


def guide_edit(job: JobDraft) -> None:
    with cancellable(), asking("Use `snoweaver job set`, or `job edit --editor`."):
        form = TerminalForm(job)
        print_code(job.saved or "", "yaml")
        _show_inherited(job)
        _change_keys(form)
        if job.text() == job.saved:
            say("Nothing was changed.")
        else:
            _review(form)


def _change_keys(form: TerminalForm) -> None:
    while key := form.pick_key("Which key?", done="(review and save)"):
        form.ask(key)
        form.job.inherit()


def _review(form: TerminalForm) -> None:
    job = form.job
    while True:
        if job.saved is None:
            hide_credentials(job)
        say(f"\n{job.file}", "bold")
        print_code(job.text(), "yaml")
        say("")
        problems = job.problems()
        print_problems(problems, "error", "red")
        if not problems:
            report_preview(job)
        warn_of_credentials(job)
        choices = {"save": "", "change": "any key, the less common ones too", "cancel": ""}
        if problems:
            del choices["save"]
        answer = ask_choice("What now?", choices)
        if answer == "cancel":
            raise KeyboardInterrupt
        if answer == "change":
            _change_keys(form)
            continue
        try:
            job.save()
        except ChangedOnDisk:
            copy_path(job).write_text(job.text(), encoding="utf-8")
            say(f"Your version is kept in {copy_path(job)}.", "bold")
            raise
        report_saved(job)
        return


def _from_curl(job: JobDraft) -> None:
    while not job.settings:
        try:
            fill_from_curl(job, ask_for_curl())
        except UsageError as error:
            say(error, "red")


def _generic(form: TerminalForm) -> None:
    form.ask("output", "Output:", "Hello, {{ _vars.name }}!")
    form.choose("output_format", "It is:", {"text": "", "json": ""})


def _web(form: TerminalForm) -> None:
    is_each = not form.get("instance") and ask_yes("Send a request for each row of a table?")
    if is_each:
        form.put("for_each", {"table": "parents", "key": "id"})
        form.ask("for_each.table", "The table of those rows:", required=True)
        form.ask("for_each.key", "The column that identifies one:")
    value = "_row.id" if is_each else "_vars.id"
    _ask_endpoint(form, "URL:", f"https://api.example.com/users/{{{{ {value} }}}}")
    method = form.ask("method", "Method:")
    _ask_login(form)
    if method in ("POST", "PUT", "PATCH"):
        formats = ["json", "form", "text", *["file", "multipart"] * (not form.get("instance"))]
        if form.choose("payload_format", "The body is:", dict.fromkeys(formats, "")) == "file":
            form.ask("filepath", "The file to send, on the DATA stage:", required=True)
        else:
            form.ask("payload", "Body:", '{"text": "{{ _vars.text }}"}')
    formats = ["json", "text", *["file"] * (not form.get("instance") and not form.get("filepath"))]
    reply = form.choose("response_format", "The reply is:", dict.fromkeys(formats, ""))
    if reply == "file":
        form.ask("filepath", "Its name on the DATA stage:", "report.csv", required=True)
    elif reply == "json" and ask_yes("Is it a list of records, to get a row for each?"):
        form.ask("records", "The list:", "{{ _response.data }}", required=True)
        _ask_paging(form)
        if not form.get("instance") and ask_yes("Load the records into a table?"):
            _ask_load(form)


def _ask_load(form: TerminalForm) -> None:
    form.put("load", {"table": form.job.name})
    form.ask("load.table", "The table:")
    if not form.ask("load.key", "The field that identifies a row:", "id, or Enter to append"):
        form.put("load", form.get("load.table"))


def _ask_endpoint(form: TerminalForm, question: str, hint: str) -> None:
    form.ask("endpoint", question, hint)
    if any(p.key == "endpoint" and "`hosts`" in p.remedy for p in form.job.problems()):
        form.ask("hosts", "The hosts that it may reach:", "a.example.com, b.example.com")


def _ask_login(form: TerminalForm) -> None:
    kind = ask_choice("Authentication:", _LOGINS)
    if kind == "bearer":
        form.put("auth", {"type": "bearer", "token": "{{ _secrets.token }}"})
    elif kind == "basic":
        parts = {part: f"{{{{ _secrets.login.{part} }}}}" for part in ("username", "password")}
        form.put("auth", {"type": "basic", **parts})
    elif kind in ("header", "query"):
        key, usual = ("headers", "X-API-Key") if kind == "header" else ("params", "api_key")
        form.put(key, {_ask_field_name(f"Its name in the {kind}:", usual): "{{ _secrets.key }}"})
    elif kind in ("oauth2", "refresh"):
        refresh = {"type": "oauth2_refresh_token", "refresh_token": "{{ _secrets.refresh_token }}"}
        form.put("auth", refresh if kind == "refresh" else {"type": "oauth2_client_credentials"})
        form.ask("auth.token_url", "Token URL:")
        form.ask("auth.client_id", "Client id:")
        form.put("auth.client_secret", "{{ _secrets.client_secret }}")
        form.ask("auth.scopes", "Scopes:", "optional; with commas between")
    elif kind == "aws":
        keys = {key: f"{{{{ _secrets.{key} }}}}" for key in ("access_key_id", "secret_access_key")}
        form.put("auth", {"type": "aws_sigv4", **keys})
        form.ask("auth.region", "Region:", "eu-west-1")
        form.ask("auth.service", "Service:", "execute-api")
    elif kind == "other":
        form.ask("auth")
    form.declare_used()


def _ask_paging(form: TerminalForm) -> None:
    choices = {name: _PAGING_NOTES.get(name, "") for name in ("none", *PAGING_STYLES)}
    kind = ask_choice("What leads to the next page?", choices)
    if kind == "none":
        return
    form.put("paginate", {"type": kind})
    keys = PAGING_STYLES[kind].keys
    # `start` is the first `_page`, so a style that takes it must send `_page`.
    if "start" in keys:
        name = _ask_field_name("The query parameter that takes it:", kind)
        form.put("params", (form.get("params") or {}) | {name: "{{ _page }}"})
    if "next" in keys:
        form.ask("paginate.next", "Where a reply has it:", "{{ _response.next }}", required=True)


def _ask_field_name(question: str, usual: str) -> str:
    return ask_text(
        question, usual, lambda text: None if len(text.split()) == 1 else "Give one word."
    )


def _ask_server(form: TerminalForm) -> None:
    _ask_endpoint(form, "Host:", "files.example.com")
    form.ask("port", "Port:")
    form.choose("auth_type", "Log in with a:", {"password": "", "key": ""})
    form.ask("account_secret", "Which secret holds the login?")
    form.ask("host_key", "The server's host key:", "Enter to pin it later with `snoweaver trust`")


def _ssh(form: TerminalForm) -> None:
    _ask_server(form)
    form.ask("command", "Command:", "wc -l {{ _vars.path }}")


def _sftp(form: TerminalForm) -> None:
    _ask_server(form)
    operation = form.ask("operation", "Operation:")
    is_many = form.ask("match", "A pattern, to take many files:", "*.csv, or Enter for none")
    place = "folder" if is_many or operation == "list" else "file"
    form.ask("remote_path", f"The {place} on the server:")
    if operation == "list":
        return
    if operation == "download" and ask_yes("Load the rows into a table?"):
        form.put("read", ask_choice("The format:", _FORMATS))
        _ask_load(form)
    else:
        form.ask("filepath", f"The {place} on the DATA stage:", required=True)
    if is_many:
        form.ask("only_new", "Skip files that an earlier run moved?")
