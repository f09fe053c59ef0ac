"""A pipeline, checked and resolved for one target."""

from dataclasses import dataclass

from snoweaver.project.pipelines.models import PipelineSettings
from snoweaver.project.pipelines.sql_text import Sql
from snoweaver.project.pipelines.work import Work
from snoweaver.schedule import Cron, Schedule


@dataclass(frozen=True)
class Pipeline:
    settings: PipelineSettings
    schedule: Schedule | None
    when: Sql | None
    # Each task stands after its parents.
    tasks: dict[str, Work]
    # `on_failure` and `finally`, where given.
    handlers: dict[str, Work]
    # These two are by task.
    parents: dict[str, list[str]]
    conditions: dict[str, Sql | None]
    # The tasks whose output another reads.
    producers: frozenset[str]

    @property
    def works(self) -> dict[str, Work]:
        return self.tasks | self.handlers

    @property
    def timezone(self) -> str:
        of_schedule = self.schedule.zone.key if isinstance(self.schedule, Cron) else "UTC"
        return self.settings.timezone or of_schedule

    @property
    def is_triggered(self) -> bool:
        """Whether new rows in a stream start it, with no schedule."""
        return self.schedule is None and bool(self.when and self.when.polled_streams())

    @property
    def can_start(self) -> bool:
        """False if it runs only by hand, since Snowflake cannot resume such a root."""
        return self.schedule is not None or self.is_triggered
