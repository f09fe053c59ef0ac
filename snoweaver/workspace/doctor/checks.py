"""Tests a target, and says how to fix what fails."""

from collections.abc import Generator, Iterator

from snoweaver.deploy.checkup import check_account, check_packages
from snoweaver.deploy.findings import Finding, examine
from snoweaver.errors import TargetError
from snoweaver.session import query
from snoweaver.workspace.base import Area
from snoweaver.workspace.secrets import Secrets


class Doctor(Area):
    def examine(self, *, selftest: bool = False) -> Generator[Finding, None, None]:
        """Each finding as it is made. The self-test also deploys and runs a scratch project."""
        from snoweaver.workspace.doctor.selftest import run_selftest

        workspace = self._workspace
        build = workspace.build
        try:
            [row] = query(
                workspace.session, "SELECT CURRENT_USER() AS WHO, CURRENT_ACCOUNT() AS PLACE"
            )
        except TargetError as error:
            yield Finding("connection", "failed", str(error))
            return
        yield Finding("connection", "ok", f"{row['who']} on {row['place']}")
        if workspace.is_local:
            yield from self._local_findings()
        else:
            yield from check_account(workspace.session, build)
        if selftest:
            yield from run_selftest(workspace)

    def _local_findings(self) -> Iterator[Finding]:
        workspace = self._workspace
        yield check_packages(workspace.session, workspace.build)
        secrets, unset = workspace.build.secrets, Secrets(workspace).unset()
        # A secret with no value fails only the calls that use it, so this check does not fail.
        lacking = [remedy for name, remedy in unset.items() if secrets[name].is_used]
        yield Finding("secrets", "skipped" if lacking else "ok", "\n".join(lacking))
        yield examine("objects", lambda: workspace.plan(diffs=False).blockers)
