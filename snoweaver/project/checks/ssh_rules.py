"""The rules of SSH and SFTP jobs."""

from snoweaver.project.checks.file_rules import check_file_keys
from snoweaver.project.checks.job_rules import Rules
from snoweaver.project.models import MoveTo, SftpJob, SshJob
from snoweaver.project.wording import is_template
from snoweaver.runtime.errors import JobError
from snoweaver.runtime.ssh.host_keys import read_pins
from snoweaver.runtime.transfers.paths import with_slashes

NO_HOST_KEY = "`host_key` is missing, so the server cannot be told from an impostor."


class SshRules(Rules):
    def check(self) -> None:
        super().check()
        job = self.file.job
        assert isinstance(job, SshJob | SftpJob)
        self._check_login(job)
        self._check_host_key(job)
        if isinstance(job, SftpJob):
            self._check_transfer(job)
        else:
            self.warn_of_repeats("run its command")

    def _check_login(self, job: SshJob | SftpJob) -> None:
        account = self.secret_type("account_secret", job.account_secret)
        if account == "generic_string" and not job.username:
            cause = "`account_secret` is a generic secret, which holds no user name."
            remedy = "Add `username`, or make it a password secret."
            self.refuse("account_secret", cause, remedy, ["username"])
        if account == "oauth2":
            cause = "`account_secret` cannot be an oauth2 secret."
            self.refuse("account_secret", cause, "Use a password secret.")
        for key in self.changed("passphrase_secret", "password_secret"):
            self.need_generic_secret(key, getattr(job, key))
            if job.auth_type != "key":
                cause = f"`{key}` goes with a private key, but this job logs in with a password."
                self.refuse(key, cause, "Set `auth_type: key`, or remove it.", ["auth_type"])

    def _check_host_key(self, job: SshJob | SftpJob) -> None:
        remedy = f"Run `snoweaver trust {self.file.name}` to see the server's key and pin it."
        if not job.host_key:
            self.refuse("host_key", NO_HOST_KEY, remedy)
        for index, key in enumerate(job.host_key):
            if is_template(key):
                continue
            try:
                read_pins([key])
            except JobError as error:
                self.refuse(("host_key", index), f"`host_key`: {error.cause}", remedy)

    def _check_transfer(self, job: SftpJob) -> None:
        if "operation" in self.file.unsure:
            return
        if job.match and "/" in job.match and not is_template(job.match):
            cause = "`match` is a pattern for a file's name, so it cannot hold a slash."
            self.refuse("match", cause, "Put the folder in `remote_path` or `filepath`.")
        self._check_remote_paths(job)
        down, up = job.operation == "download", job.operation == "upload"
        check_file_keys(self, job, receives=down, sends=up)
        # Only a download needs `read` for `load`. A listing or an upload loads its paths.
        need_records = ("filter", "load") if down else ("filter",)
        for key in [] if job.read else self.changed(*need_records):
            remedy = "Add `read` to a download, as in `read: csv`."
            self.refuse(key, f"`{key}` takes records, and this job reads none.", remedy, ["read"])
        if job.operation == "list":
            for key in self.changed("after", "only_new", "filepath"):
                cause = f"`{key}` is for transfers, and `list` moves no file."
                self.refuse(key, cause, "Remove it, or change `operation`.")
            return
        if job.read:
            self._check_reading(job)
        elif "read" not in self.file.unsure:
            self._check_staging(job)
        if not job.match:
            waits = down and (job.after or job.read)
            keys = {"only_new": job.read, "min_files": False, "min_age": waits}
            for key in [key for key, allowed in keys.items() if getattr(job, key) and not allowed]:
                remedy = 'Add `match`, such as "*.csv", and make both paths folders.'
                self.refuse(key, f"`{key}` works only with `match`.", remedy, ["match"])
        if down:
            self.needless(["auto_decompress", "direct_write"], "in a download", [])
        else:
            self.needless(["auto_compress"], "in an upload", [])

    def _check_staging(self, job: SftpJob) -> None:
        self.need_procedure("instance", f"{job.operation} files, which go through the stage")
        # Matched downloads can go straight into the job's own folder.
        if not job.filepath and not (
            job.operation == "download" and (job.match or "match" in self.file.unsure)
        ):
            cause = f"`operation: {job.operation}` needs a `filepath`."
            self.refuse("operation", cause, "Add the path on the DATA stage.", ["filepath"])

    def _check_reading(self, job: SftpJob) -> None:
        if job.filepath:
            cause = "`read` turns files into records, and stages nothing at `filepath`."
            self.refuse("filepath", cause, "Remove one of them.")
        if not (job.save_results or job.load):
            for key in [key for key in ("after", "only_new") if getattr(job, key)]:
                cause = f"`{key}` counts a file as done, but this job saves none of its records."
                remedy = "Add `load` or `save_results`, in a procedure."
                self.refuse(key, cause, remedy, ["load", "save_results"])

    def _check_remote_paths(self, job: SftpJob) -> None:
        paths: dict[tuple[str, ...], str] = {("remote_path",): job.remote_path}
        if job.operation == "download" and isinstance(job.after, MoveTo):
            paths["after", "move_to"] = job.after.move_to
        for key, path in paths.items():
            if "\\" in path and not is_template(path):
                cause = f"`{key[-1]}` has a backslash, and SFTP separates folders with /."
                self.refuse(key, cause, f"Write {with_slashes(path)}.")
