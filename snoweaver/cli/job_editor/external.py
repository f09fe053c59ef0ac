"""Edits a job in the user's own editor. The editor gets a copy, which outlives any failure."""

import hashlib
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import typer

from snoweaver.cli.display.output import print_problems, say
from snoweaver.editing.changes import ChangedOnDisk, read_file, write_file
from snoweaver.editing.job_drafts import JobDraft
from snoweaver.errors import INTERRUPTED, ProjectError, UsageError


def copy_path(job: JobDraft) -> Path:
    """A hidden file beside the job. Its name hashes the job's text, so a copy left from an older
    version is never resumed."""
    digest = hashlib.sha256((job.saved or "").encode()).hexdigest()[:8]
    return (job.project.root / job.file).with_name(f".{job.name}.{digest}.yml")


def edit_in_editor(job: JobDraft) -> None:
    copy, original = copy_path(job), (job.saved or "").encode()
    for older in sorted(set(copy.parent.glob(f".{job.name}.*.yml")) - {copy}):
        say(f"{older} holds an unsaved edit of an earlier version of this job.", "yellow")
    if copy.exists():
        say("Carrying on with your unsaved edit.")
    else:
        copy.write_bytes(original)
    try:
        _edit_until_saved(job, copy)
        copy.unlink()
    except (KeyboardInterrupt, typer.Abort):
        say(f"Cancelled. {job.file} was not changed.")
        raise typer.Exit(INTERRUPTED) from None
    finally:
        if copy.exists() and copy.read_bytes() == original:
            copy.unlink()
        elif copy.exists():
            say(f"Your text is kept in {copy}.", "bold")


def _edit_until_saved(job: JobDraft, copy: Path) -> None:
    root = job.project.root
    while True:
        _run_editor(copy)
        try:
            text = read_file(root, copy)
            if text == job.saved:
                say("Nothing was changed.")
            else:
                write_file(root, job.file, text, expected=job.saved)
                say(f"Saved {job.file}.", "green")
            return
        except ChangedOnDisk:
            raise UsageError(f"Something else changed {job.file}, so it was left alone.") from None
        except ProjectError as error:
            print_problems(error.problems, "error", "red")
        if not (sys.stdin.isatty() and typer.confirm("Edit it again?", default=True, err=True)):
            raise UsageError(
                f"{job.file} was not changed. `snoweaver job edit {job.name} --editor` "
                "carries on with your text."
            )


def _run_editor(path: Path) -> None:
    editor = (os.environ.get("VISUAL") or os.environ.get("EDITOR") or "").strip()
    if not editor and not sys.stdin.isatty():
        raise UsageError("There is no terminal to edit on. Use `snoweaver job set`, or set EDITOR.")
    editor = editor or ("notepad" if os.name == "nt" else "vi")
    # As for git, EDITOR is a shell command and may have options of its own.
    if os.name == "nt":
        command = f'{editor} "{path}"'
    else:
        command = f"trap : INT; {editor} {shlex.quote(str(path))}"
    # Leave Ctrl-C to the editor. Handling it here would kill the editor with its text unsaved.
    handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        code = subprocess.call(command, shell=True)
    finally:
        signal.signal(signal.SIGINT, handler)
    if code:
        raise UsageError(f"The editor ({editor}) ended with code {code}, so nothing was saved.")
