"""The rules of web jobs."""

import re
from typing import Any

from snoweaver.project.checks.auth_rules import check_auth
from snoweaver.project.checks.file_rules import check_file_keys
from snoweaver.project.checks.job_rules import Rules
from snoweaver.project.checks.list_rules import check_list_keys
from snoweaver.project.models import Retry, WebJob
from snoweaver.project.wording import describe, is_template, suggest
from snoweaver.project.yaml.source import KeyPath
from snoweaver.runtime.definition import ROW_LIMIT_SECONDS

_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_FILE_PART_KEYS = ("file", "filename", "content_type")
_FORMATS = ("payload_format", "response_format")


class WebRules(Rules):
    def check(self) -> None:
        super().check()
        job = self.file.job
        assert isinstance(job, WebJob)
        for alias, name in job.secrets.items():
            self.secret_type(("secrets", alias), name)
        check_auth(self, job)
        self._check_headers(job)
        self._check_payload(job)
        self._check_files(job)
        self._check_effects(job)
        if job.replace_response and not job.posthook:
            cause = "`replace_response` returns the post-hook's output, but there is no `posthook`."
            self.refuse("replace_response", cause, "Add one, or remove this key.", ["posthook"])
        check_list_keys(self, job)
        if job.method in ("POST", "PATCH"):
            self.warn_of_repeats(f"send its {job.method}")

    def _check_effects(self, job: WebJob) -> None:
        retry = job.retry
        for key in sorted(retry.model_fields_set & {"when", "wait", "statuses"}):
            if retry.attempts == 1:
                cause = f"`retry.{key}` has no effect with one attempt."
                self.warn(("retry", key), cause, "Remove it, or raise `attempts`.")
        if job.method in ("POST", "PATCH") and not retry.unsafe and retry.attempts > 1:
            added = set(retry.statuses) - set(Retry.model_fields["statuses"].default)
            for key in [key for key, given in (("when", retry.when), ("statuses", added)) if given]:
                cause = f"`retry.{key}` has no effect: a {job.method} is repeated only after a 429."
                self.warn(("retry", key), cause, "If a repeat is harmless, set `retry.unsafe`.")
        loops = [key for key in ("records", "paginate", "poll") if getattr(job, key)]
        if job.instance != "procedure" and loops:
            when = f"in a function with `{loops[0]}`, which runs a row at a time"
            self.needless(["batch_size"], when, ["instance"])
            if job.concurrency > 1 and not (job.paginate and job.paginate.total):
                self.needless(["concurrency"], when, ["instance", "paginate"])
        if job.instance != "procedure" and job.poll and job.poll.timeout > ROW_LIMIT_SECONDS:
            cause = f"Snowflake ends a function's row after {ROW_LIMIT_SECONDS} seconds."
            remedy = "Lower `poll.timeout`, or set `instance: procedure`."
            self.refuse(("poll", "timeout"), cause, remedy, ["instance"])
        if job.payload_format != "json":
            self.needless(["omit_nulls"], "unless the payload is JSON", _FORMATS)
        if job.response_format == "file":
            self.needless(["encoding"], "on a file, which is stored as it comes", _FORMATS)

    def _check_headers(self, job: WebJob) -> None:
        seen: dict[str, str] = {}
        for name in job.headers if isinstance(job.headers, dict) else ():
            at = ("headers", name)
            if not (is_template(name) or _HEADER_NAME.fullmatch(name)):
                remedy = "Use letters, digits and hyphens, and a space after the colon."
                self.refuse(at, f"{describe(name)} cannot name a header.", remedy)
            elif seen.setdefault(name.lower(), name) != name:
                cause = f"`{name}` and `{seen[name.lower()]}` are the same header."
                self.refuse(at, cause, "Keep one.")
            elif name.lower() == "authorization" and job.auth and job.auth.sets_authorization:
                self.refuse(at, "`auth` sets the Authorization header too.", "Keep one of them.")

    def _check_payload(self, job: WebJob) -> None:
        kind, payload = job.payload_format, job.payload
        if job.method == "GET" and (payload or kind == "file"):
            cause = "This job sends a payload with GET, which most servers ignore."
            at = "payload" if payload else "payload_format"
            self.warn(at, cause, "Did you mean `method: POST`?", ["method"])
        if payload is None:
            return
        if kind == "file":
            cause = "With `payload_format: file` the body is the file at `filepath`."
            self.refuse("payload", cause, "Remove `payload`, or use `multipart`.")
        elif kind == "text" and not isinstance(payload, str):
            cause = f"A text payload must be text, not {describe(payload)}."
            self.refuse("payload", cause, "Put it in quotes, or change `payload_format`.")
        elif (kind == "form" and isinstance(payload, list)) or (
            kind == "multipart" and not isinstance(payload, dict)
        ):
            cause = f"A {kind} payload must be a mapping of its fields."
            self.refuse("payload", cause, "Write `name: value` lines.")
        elif kind == "multipart":
            for name, given in payload.items():
                if isinstance(given, list):
                    for index, part in enumerate(given):
                        self._check_part(("payload", name, index), part)
                else:
                    self._check_part(("payload", name), given)

    def _check_part(self, at: KeyPath, part: Any) -> None:
        if not (isinstance(part, dict) and "file" in part):
            return
        self.need_procedure(at, "read a file from the stage")
        if part["file"] is None or isinstance(part["file"], dict | list):
            self.refuse((*at, "file"), "`file` must be a path on the DATA stage.", "Give one path.")
        for key in part.keys() - _FILE_PART_KEYS:
            remedy = suggest(key, _FILE_PART_KEYS, "It takes file, filename and content_type.")
            self.refuse((*at, key), f"{describe(key)} is not a key of a file part.", remedy)

    def _check_files(self, job: WebJob) -> None:
        receives = bool(job.read) or job.response_format == "file"
        sends = job.payload_format in ("file", "multipart")
        check_file_keys(self, job, receives=receives, sends=sends)
        for key in self.changed("response_format", "encoding") if job.read else ():
            cause = f"`read` says how the reply is read, so `{key}` cannot."
            self.refuse(key, cause, "Remove it. `read` takes `format` and `encoding`.")
        using = [key for key in _FORMATS if getattr(job, key) == "file"]
        for key in using:
            self.need_procedure(key, "read or write the stage")
            if not job.filepath:
                cause = f"`{key}: file` needs a `filepath`."
                self.refuse(key, cause, "Add the file's path on the DATA stage.", ["filepath"])
        if job.filepath and not using:
            cause = "`filepath` is given, but this job neither sends nor stores a file."
            remedy = "Set `response_format: file` or `payload_format: file`, or remove it."
            self.refuse("filepath", cause, remedy, _FORMATS)
        if len(using) > 1:
            cause = "One `filepath` cannot name both the file to send and the reply."
            self.refuse("response_format", cause, "Send the file as a `multipart` part.")
        if job.response_format == "file":
            for key in self.changed("records", "paginate", "incremental"):
                cause = f"`{key}` reads the reply, but `response_format: file` stores it unread."
                self.refuse(key, cause, "Remove one of them.")
        else:
            self.needless(["auto_compress", "overwrite"], "unless the reply is a file", _FORMATS)
        if job.payload_format not in ("file", "multipart"):
            self.needless(["auto_decompress"], "unless a file is sent", _FORMATS)


def read_ca_bundle(rules: Rules) -> str | None:
    """The certificates in the job's `ca_bundle`. Nothing else in that file is deployed."""
    job = rules.file.job
    if not (isinstance(job, WebJob) and (path := job.ca_bundle)):
        return None
    text = rules.text_of(("ca_bundle",), path, "Give the PEM file's path from the project's root.")
    if text is None:
        return None
    found = re.findall(r"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----", text)
    if not found:
        cause = f"`ca_bundle` names {describe(path)}, which holds no certificate."
        rules.refuse("ca_bundle", cause, "Give a PEM file, with a `BEGIN CERTIFICATE` line.")
    return "".join(f"{certificate}\n" for certificate in found)
