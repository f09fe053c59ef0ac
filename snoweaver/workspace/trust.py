"""Learns a server's host keys, and pins one in a job's file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from snoweaver.compiler.routines.definitions import define
from snoweaver.editing import changes
from snoweaver.errors import JobFailure, UsageError
from snoweaver.project import inspect_project
from snoweaver.project.files import Overlay
from snoweaver.project.models import SftpJob, SshJob
from snoweaver.project.wording import is_template
from snoweaver.runtime.errors import JobError
from snoweaver.runtime.ssh.host_keys import HostKey, read_pins
from snoweaver.runtime.ssh.server import ServerTemplates
from snoweaver.testing.offline import OfflineRun
from snoweaver.workspace.arguments import job_arguments
from snoweaver.workspace.base import Area


@dataclass(frozen=True)
class HostKeyOffer:
    """The keys that a job's server offered, and those that the job trusts."""

    job: str
    file: Path
    server: str
    # The best first.
    keys: list[HostKey]
    # The fingerprints that the job accepts now.
    trusted: list[str]
    # The entries of `host_key` that may belong to other servers. Pinning a new key keeps them.
    shared: list[str]
    # The file as it was, so that a change made while a person decides is not overwritten.
    text: str

    @property
    def trusted_key(self) -> HostKey | None:
        return next((key for key in self.keys if key.fingerprint in self.trusted), None)

    def pinned(self, key: HostKey, *, replace: bool = False) -> str | list[str]:
        """The `host_key` that trusts a key."""
        entries = [*([] if replace else self.shared), str(key)]
        return entries if len(entries) > 1 else entries[0]

    def key_with(self, fingerprint: str) -> HostKey:
        try:
            wanted = {pin.fingerprint for pin in read_pins([fingerprint])}
        except JobError as error:
            raise UsageError(error.cause) from None
        for key in self.keys:
            if key.fingerprint in wanted:
                return key
        shown = ", ".join(key.fingerprint for key in self.keys)
        raise JobFailure(f"{self.server} has no such key, so nothing was changed. It has {shown}.")


class Trust(Area):
    def scan(
        self,
        job: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        overlay: Overlay | None = None,
    ) -> HostKeyOffer:
        """Ask the job's server for its keys, from this machine. No credential is read or sent."""
        from snoweaver.runtime.ssh.handshake import fetch_host_keys

        root, target = self._workspace.root, self._workspace.target
        project = inspect_project(root, target, overlay=overlay, require_host_keys=False)
        name, model = project.job(job)
        if not isinstance(model, SshJob | SftpJob):
            raise UsageError(f"{name} is a {model.type} job. Only SSH and SFTP have host keys.")
        text = changes.read_file(root, project.job_files[name])
        definition = define(project, name)
        settings = definition["job"]
        assert settings["type"] == "ssh" or settings["type"] == "sftp"
        settings["host_key"] = entries = list(filter(_may_be_key, model.host_key))
        offline = OfflineRun(definition, _arguments(name, model, arguments or {}), {})
        run, templates = offline.run, offline.templates
        server = ServerTemplates(definition, templates)
        try:
            if model.prehook and any(map(is_template, [str(model.port), *entries])):
                run.prehook = templates.prehook(model.prehook)(run.names)
            address, pins = server.address(run), server.pins(run)
        except JobError as error:
            remedy = " Give its arguments as name=value." * ("NULL" in error.cause)
            raise UsageError(f"{name}: {error}{remedy}") from None
        try:
            keys = fetch_host_keys(address, float(model.timeout))
        except JobError as error:
            raise JobFailure(f"{name}: {error}") from None
        place = f"{model.endpoint} {model.port}"
        varies = is_template(place) and (bool(model.hosts) or len(project.target_names) > 1)
        varies = varies or "_vars" in place
        return HostKeyOffer(
            job=name,
            file=project.job_files[name],
            server=str(address),
            keys=keys,
            trusted=[pin.fingerprint for pin in pins],
            shared=[entry for entry in entries if varies or is_template(entry)],
            text=text,
        )

    def pin(self, offer: HostKeyOffer, key: HostKey, *, replace: bool = False) -> None:
        """Write a key into the job. With `replace`, even the shared entries go."""
        value = offer.pinned(key, replace=replace)
        changes.set_values(
            self._workspace.root, offer.file, {"host_key": value}, expected=offer.text
        )


def _may_be_key(entry: str) -> bool:
    """False for a placeholder such as TODO, which the new key replaces."""
    try:
        return is_template(entry) or bool(read_pins([entry]))
    except JobError:
        return False


def _arguments(name: str, job: SshJob | SftpJob, given: Mapping[str, Any]) -> dict[str, Any]:
    """Most variables have no part in the address, so one with no value is NULL."""
    named = {key.lower() for key in given}
    unknown = {
        key: None
        for key, variable in job.variables.items()
        if key.lower() not in named and not (variable.has_default or variable.has_test_value)
    }
    return job_arguments(name, job, {**unknown, **given}, use_test_values=True)
