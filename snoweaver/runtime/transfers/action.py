"""The SFTP job: a download, an upload or a listing."""

import posixpath
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from ..definition import Definition
from ..errors import JobError, step
from ..job_files import JobFiles
from ..ports import Ports
from ..run import Output, Run
from ..settings import SftpSettings
from ..ssh.client import SshClient
from ..ssh.server import ServerTemplates
from ..ssh.sftp.remote_files import RemoteFiles
from ..templates import OutputContext, Templates
from .download import Download
from .paths import matches, server_path
from .reading import LoadingSync, UnstagedDownload, stream_files
from .selection import check_count, is_old_enough
from .sync import Sync
from .transfer_spec import TransferSpec
from .unzip import UnzipDownload
from .upload import Upload


class TransferAction:
    def __init__(
        self, definition: Definition, job: SftpSettings, templates: Templates, ports: Ports
    ) -> None:
        self._job = job
        self.many = bool(job["read"])
        self.server = ServerTemplates(definition, templates)
        sources = {
            "remote_path": job["remote_path"],
            "filepath": job["filepath"],
            "match": job["match"],
            "move_to": job["after"]["move_to"] if isinstance(job["after"], dict) else None,
        }
        self._paths = {
            key: templates.text(
                source, key, OutputContext.REQUEST if key == "match" else OutputContext.PATH
            )
            for key, source in sources.items()
            if source is not None
        }
        self._filter = templates.condition(job["filter"], "filter") if job["filter"] else None
        self.ssh = ports.ssh(SshClient(job["timeout"]))

    def pages(self, run: Run) -> Iterator[Output]:
        spec = self._spec(run)
        run.record("transfer", server=str(spec.server.address), **_describe(spec, self._job, run))
        if run.definition["test_call"] and spec.has_after:
            # A test call's copies are kept separately, so a real run still needs the sources.
            run.log("A test call leaves its sources in place: `after` is not applied.")
            spec = replace(spec, delete=False, move_to=None)
        with step(spec.operation):
            yield from self._execute(spec, run)

    def preview(self, run: Run) -> dict[str, Any]:
        return self.server.preview(run) | _describe(self._spec(run), self._job, run)

    def _execute(self, spec: TransferSpec, run: Run) -> Iterator[Output]:
        job, files = self._job, JobFiles(run)
        with self.ssh.open_files(spec.server, job["read_ahead"], run) as remote:
            if spec.operation == "list":
                yield Output([_list(spec, remote, run.clock.now().timestamp())])
            elif job["read"]:
                reading = UnstagedDownload(spec, remote, files, self._record_filter(run))
                if run.sink:
                    LoadingSync(reading, run).run()
                else:
                    yield from stream_files(reading, run)
            else:
                download = UnzipDownload if job["unzip"] else Download
                direction = download if spec.operation == "download" else Upload
                paths = Sync(direction(spec, remote, files), run).run()
                yield Output([paths if spec.match or job["unzip"] else next(iter(paths), None)])

    def _record_filter(self, run: Run) -> Callable[[Any], bool] | None:
        names, condition = run.names | run.prehook, self._filter
        return (lambda record: condition(names | {"_record": record})) if condition else None

    def _spec(self, run: Run) -> TransferSpec:
        job = self._job
        paths = {key: render(run.names | run.prehook) for key, render in self._paths.items()}
        match, remote_path = paths.get("match"), server_path(paths["remote_path"], "remote_path")
        move_to = paths.get("move_to")
        if move_to is not None and job["operation"] == "download":
            move_to = server_path(move_to, "after")
        if match is not None and (not match or "/" in match):
            raise JobError(f"{match!r} is not a pattern for a file's name, such as *.csv.", "match")
        if match or job["operation"] == "list":
            remote_path = remote_path.rstrip("/") or remote_path[:1]
        elif posixpath.basename(remote_path) in ("", "."):
            raise JobError(
                f"{remote_path!r} needs a file's name. For a folder, add `match`.", "remote_path"
            )
        return TransferSpec(
            server=self.server.render(run),
            operation=job["operation"],
            remote_path=remote_path,
            filepath=paths.get("filepath", ""),
            match=match,
            only_new=job["only_new"],
            min_age=job["min_age"] or 0,
            min_files=job["min_files"],
            delete=job["after"] == "delete",
            move_to=move_to,
            overwrite=job["overwrite"],
            verify_size=job["verify_size"],
            direct_write=job["direct_write"],
            all_or_none=bool(job["load"] and job["load"]["mode"] == "replace"),
        )


def _describe(spec: TransferSpec, job: SftpSettings, run: Run) -> dict[str, Any]:
    details: dict[str, Any] = {"operation": spec.operation, "remote_path": spec.remote_path}
    if spec.operation == "upload":
        details["filepath"] = spec.filepath
    elif job["read"]:
        details["read"] = job["read"]["format"]
    elif spec.operation == "download":
        is_folder = spec.match or spec.filepath.endswith("/")
        filepath = posixpath.join(spec.filepath, "*") if is_folder else spec.filepath
        with step("filepath"):
            details["filepath"] = JobFiles(run).destination(filepath)
    if job["unzip"]:
        details["unzip"] = True
    if decrypt := job["decrypt"]:
        details["decrypt"] = f"with the secret {decrypt['key_secret']}"
    if encrypt := job["encrypt"]:
        details["encrypt"] = f"to {encrypt['recipient']}"
    if spec.match:
        details["match"] = spec.match
    if spec.has_after:
        details["after"] = "delete" if spec.delete else {"move_to": spec.move_to}
    return details


def _list(spec: TransferSpec, remote: RemoteFiles, now: float) -> list[dict[str, Any]]:
    listed, matched = [], 0
    for entry in sorted(remote.entries(spec.remote_path or "."), key=lambda entry: entry.name):
        # No file has a slash in its name, and the path made of one would lead elsewhere.
        if "/" in entry.name or not matches(entry.name, spec.match or "*"):
            continue
        name = entry.name.encode(errors="surrogateescape").decode(errors="replace")
        if entry.is_link:
            entry = remote.find(posixpath.join(spec.remote_path, entry.name)) or entry
        matched += 1
        if is_old_enough(spec, entry.modified, now):
            time = None if entry.modified is None else datetime.fromtimestamp(entry.modified, UTC)
            listed.append(
                {
                    "name": name,
                    "path": posixpath.join(spec.remote_path, name),
                    "size": entry.size,
                    "modified": time and time.isoformat(),
                    "is_folder": entry.is_folder,
                }
            )
    check_count(spec, len(listed), matched)
    return listed
