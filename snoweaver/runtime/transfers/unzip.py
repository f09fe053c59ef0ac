"""A download that stages a zip's members in place of the archive."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..errors import JobError
from .download import Download
from .file_transfer import FileTransfer, unfailed
from .paths import is_named_after


class UnzipDownload(Download):
    def check_targets(self, files: Sequence[FileTransfer]) -> None:
        """The members' names are known only after the download, so `_place` checks them."""

    @contextmanager
    def prepare(self, files: Sequence[FileTransfer]) -> Iterator[dict[str, Path]]:
        with super().prepare(files) as archives:
            local: dict[str, Path] = {}
            for file in unfailed(files):
                try:
                    members = self._job_files.unzip(
                        file.source, archives[file.source], self._filepath(file)
                    )
                    local |= self._place(file, members, local)
                except JobError as error:
                    file.error = error
            yield local

    def publish(self, files: Sequence[FileTransfer], local: dict[str, Path]) -> None:
        self._job_files.put(local, replace=True)

    def _place(
        self, file: FileTransfer, members: dict[str, Path], placed: dict[str, Path]
    ) -> dict[str, Path]:
        """Give each member a path by the rules that a whole file follows."""
        own = {*(file.members or ())} if file.owns_target else set()
        staged = set() if self.spec.overwrite else self._on_stage(members) - own
        renamed = own - members.keys()
        paths = {}
        for path, copy in members.items():
            member = FileTransfer(file.source, None, None, "", path)
            if path in staged or path in placed:
                if earlier := [other for other in renamed if is_named_after(other, path)]:
                    member.target = earlier[0]
                elif path in placed and not self.spec.has_after:
                    raise JobError(f"{file.source} and another archive both hold {path}.")
                else:
                    self._target_taken(member)
            if member.error:
                raise member.error
            paths[member.target] = copy
        file.members = list(paths)
        return paths
