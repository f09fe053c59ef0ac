"""Snoweaver from Python. The command line and the console are both built on this."""

from snoweaver.deploy import Change, Plan
from snoweaver.deploy.findings import Finding
from snoweaver.operate.tables import Table
from snoweaver.testing.calls import TestCall
from snoweaver.workspace.monitor import Health, Overview, RecentRun
from snoweaver.workspace.workspace import Workspace

__all__ = [
    "Change",
    "Finding",
    "Health",
    "Overview",
    "Plan",
    "RecentRun",
    "Table",
    "TestCall",
    "Workspace",
]
