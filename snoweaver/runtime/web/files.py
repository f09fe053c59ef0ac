"""The staged files that one run sends, and the files that it downloads."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from ..errors import step
from ..formats.records import RecordBatch
from ..job_files import JobFiles
from ..run import Run
from ..stages.paths import base_name
from ..stages.stage import scratch_directory
from .http.messages import Reply


class RunFiles(ExitStack):
    """Local copies last until the block ends."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run = run
        self._unzips = run.definition["job"].get("unzip")
        self._copies: dict[str, Path] = {}

    @cached_property
    def job_files(self) -> JobFiles:
        return JobFiles(self._run)

    def fetch(self, path: str) -> tuple[str, Path]:
        if path not in self._copies:
            self._copies |= self.enter_context(self.job_files.fetch([path]))
        return self.job_files.outgoing_name(path), self._copies[path]

    def placeholder(self, path: str) -> tuple[str, bytes]:
        """In place of `fetch`, for a preview."""
        return self.job_files.outgoing_name(path), f"(the content of @DATA/{path})".encode()

    def download_path(self, filepath: str) -> Path:
        """Where a download waits until it is known to be whole."""
        self.job_files.check_keys()
        if not self._unzips:
            self.job_files.refuse_existing(filepath)
        # The transport goes by the suffix to tell a gzip file from a gzipped reply.
        return self.scratch_file(".gz" * filepath.lower().endswith(".gz"))

    def scratch_file(self, suffix: str = "") -> Path:
        return self.enter_context(scratch_directory()) / f"download{suffix}"

    def store(self, filepath: str, download: Path) -> str | list[str]:
        """Stage a download, and give its path, or those of its members."""
        name = base_name(filepath)
        self.job_files.decrypt_in_place(name, download)
        if not self._unzips:
            return self.job_files.store({filepath: download})[0]
        self.job_files.put(members := self.job_files.unzip(name, download, filepath))
        return list(members)

    def records(self, reply: Reply) -> Iterator[RecordBatch]:
        name = self._run.masker.mask(unquote(base_name(reply.request.url.path))) or "the reply"
        with step("read"), scratch_directory() as directory:
            file = reply.request.download
            if file is None:
                (file := directory / "reply").write_bytes(reply.content)
            self.job_files.decrypt_in_place(name, file)
            yield from self.job_files.records(name, file)
