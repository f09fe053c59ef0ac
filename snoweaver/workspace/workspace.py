"""The Python API, in one object."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from snoweaver.workspace.base import BaseWorkspace
from snoweaver.workspace.doctor.checks import Doctor
from snoweaver.workspace.jobs import Jobs
from snoweaver.workspace.monitor import Monitor
from snoweaver.workspace.pipelines import Pipelines
from snoweaver.workspace.secrets import Secrets
from snoweaver.workspace.stage import StageFiles
from snoweaver.workspace.state import SavedState
from snoweaver.workspace.testing import JobTesting
from snoweaver.workspace.trust import Trust

if TYPE_CHECKING:
    from snoweaver.importer import Imported


class Workspace(BaseWorkspace):
    """A project opened on a target, with a property for each area of work."""

    jobs = cached_property(Jobs)
    testing = cached_property(JobTesting)
    trust = cached_property(Trust)
    pipelines = cached_property(Pipelines)
    monitor = cached_property(Monitor)
    stage = cached_property(StageFiles)
    state = cached_property(SavedState)
    secrets = cached_property(Secrets)
    doctor = cached_property(Doctor)

    def import_export(self, directory: Path | str, *, partial: bool = False) -> "Imported":
        """Add an export of the commercial Snoweaver to the project's files."""
        from snoweaver.importer import import_export

        imported = import_export(Path(directory), self.root, partial=partial)
        self.reload()
        return imported
