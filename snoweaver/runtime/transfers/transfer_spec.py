"""What one run of an SFTP job is asked to do, with its templates rendered."""

from dataclasses import dataclass

from ..ssh.server import Server


@dataclass(frozen=True, slots=True)
class TransferSpec:
    server: Server
    operation: str
    remote_path: str
    filepath: str
    match: str | None
    only_new: bool
    min_age: float
    min_files: int
    delete: bool
    move_to: str | None
    overwrite: bool
    verify_size: bool
    direct_write: bool
    # The files replace a table's rows, so a run takes all of them or none.
    all_or_none: bool

    @property
    def has_after(self) -> bool:
        return self.delete or self.move_to is not None

    @property
    def skips_copied(self) -> bool:
        """Whether each file is to be copied once, and not by every run."""
        return self.only_new or self.has_after

    @property
    def login(self) -> str:
        return f"{self.server.account.username}@{self.server.address}"
