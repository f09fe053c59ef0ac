"""The rules of `read`, `unzip`, `decrypt` and `encrypt`, which web and SFTP jobs share."""

import re

from snoweaver.project.checks.job_rules import Rules
from snoweaver.project.models.files import FileKeys, Read
from snoweaver.project.wording import describe
from snoweaver.runtime.errors import JobError

_TABLE = {"decimal", "header", "skip_lines", "skip_footer"}
_OPTIONS = {
    "csv": {"encoding", "delimiter", "quote", *_TABLE},
    "xlsx": {"sheet", *_TABLE},
    "jsonl": {"encoding", "skip_lines"},
    "json": {"encoding", "element"},
    "xml": {"encoding", "element"},
}
_PUBLIC_KEY = re.compile(r"-----BEGIN PGP PUBLIC KEY BLOCK-----.*?-----END[A-Z ]+-----", re.DOTALL)


def check_file_keys(rules: Rules, job: FileKeys, *, receives: bool, sends: bool) -> None:
    """`receives` and `sends` say whether the job takes in a file, and whether it sends one."""
    if job.read:
        _check_read(rules, job.read)
        for key in rules.changed("unzip", "auto_compress"):
            cause = f"`{key}` is for staged files, and `read` stages none."
            rules.refuse(key, cause, "Remove it: `read` unpacks gzip and zip by itself.")
    for key in [] if receives else rules.changed("read", "unzip", "decrypt"):
        remedy = "It goes with an SFTP download, `read` or `response_format: file`."
        rules.refuse(key, f"This job receives no file for `{key}` to work on.", remedy)
    if job.encrypt and not sends:
        remedy = "It goes with an SFTP upload, or a `file` or `multipart` payload."
        rules.refuse("encrypt", "This job sends no file for `encrypt` to work on.", remedy)
    if job.encrypt and job.encrypt.passphrase_secret and not job.encrypt.sign_secret:
        cause = "`passphrase_secret` unlocks a signing key, and there is none."
        rules.refuse(("encrypt", "passphrase_secret"), cause, "Add `sign_secret`, or remove it.")
    for index, case in enumerate(rules.file.job.tests if job.decrypt or job.encrypt else ()):
        if case.recording:
            cause = "A recording cannot be replayed under PGP, since a test has no key."
            rules.refuse(("tests", index, "recording"), cause, "Give the files as plain text.")
    for at, name in job.pgp_secrets().items():
        rules.need_generic_secret(at, name)


def _check_read(rules: Rules, read: Read) -> None:
    for key in sorted(read.model_fields_set - {"format", "member"} - _OPTIONS[read.format]):
        rules.refuse(("read", key), f"Reading {read.format} takes no `{key}`.", "Remove it.")
    for key in ("sheet", "element", "member"):
        rules.need_literal(("read", key), getattr(read, key))
    if read.delimiter == read.quote:
        rules.refuse(("read", "delimiter"), "`delimiter` and `quote` are the same.", "Change one.")
    if read.header == []:
        rules.refuse(("read", "header"), "`header` names no columns.", "List them, or remove it.")
    elif read.header in (["true"], ["false"], ["True"], ["False"]):
        remedy = "List the names, for a file without them. Otherwise remove it."
        rules.refuse(("read", "header"), "`header` takes the columns' names.", remedy)


def read_public_keys(rules: Rules) -> dict[str, str]:
    """The PGP keys in each file that the job names. Nothing else in those files is deployed."""
    job, keys = rules.file.job, {}
    for at, path in job.pgp_key_files().items() if isinstance(job, FileKeys) else ():
        remedy = "Give the path from the project's root to what `gpg --armor --export` prints."
        if (text := rules.text_of(at, path, remedy)) is None:
            continue
        if "PRIVATE KEY" in text:
            fault, remedy = "holds a private key", f"Take that out of the project. {remedy}"
        elif not _is_public_key(found := "\n".join(_PUBLIC_KEY.findall(text))):
            fault = "holds no whole, armoured public key"
        else:
            keys[path] = found
            continue
        rules.refuse(at, f"`{at[1]}` names {describe(path)}, which {fault}.", remedy)
    return keys


def _is_public_key(text: str) -> bool:
    # Only projects that use PGP pay for loading its libraries.
    from snoweaver.runtime.formats.pgp import public_keys

    try:
        return bool(public_keys(text, ""))
    except JobError:
        return False
