import itertools
import time
from datetime import UTC, datetime

import pytest

from snoweaver.local import EngineError
from tests.local.tasks.manual_clock import ManualClock, use_clock

START = datetime(2030, 1, 7, 12, 0, tzinfo=UTC)
FAIL = "SELECT * FROM no_such_table"
# Runs until the test has put a row in the table GATE.
HELD = "BEGIN WHILE ((SELECT COUNT(*) FROM gate) = 0) DO NULL; END WHILE; END"

_schemas = itertools.count()


def note(text):
    return f"INSERT INTO log (line) SELECT {text}"


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.005)


class Account:
    """A session in its own schema, with the tables LOG and GATE and a clock that stands still."""

    def __init__(self, engine, schema=None):
        self.engine = engine
        self.schema = schema or f"S{next(_schemas)}"
        self.session = engine.session("D", self.schema)
        self.clock = ManualClock(START)
        use_clock(engine, self.clock)
        self("CREATE TABLE IF NOT EXISTS log (line VARCHAR)")
        self("CREATE TABLE IF NOT EXISTS gate (open BOOLEAN)")

    def __call__(self, *statements):
        """Runs the statements, and gives the last one's rows."""
        results = [self.session.sql(statement).collect() for statement in statements]
        return [tuple(row) for row in results[-1]]

    def value(self, statement):
        ((value,),) = self(statement)
        return value

    def refusal(self, statement):
        with pytest.raises(EngineError) as caught:
            self(statement)
        return caught.value.message

    def graph(self, *definitions):
        """Creates the tasks, and resumes all but the first."""
        self(*(f"CREATE TASK {definition}" for definition in definitions))
        for definition in definitions[1:]:
            self(f"ALTER TASK {definition.split()[0]} RESUME")

    def run(self, request="root"):
        self(f"EXECUTE TASK {request}")
        self.settle()

    def settle(self):
        eventually(lambda: not self.history(where="COMPLETED_TIME IS NULL"))

    def history(self, columns="NAME, STATE", where="TRUE"):
        """What has run or is queued, without the next run that a schedule promises."""
        return self(
            f"SELECT {columns} FROM TABLE(INFORMATION_SCHEMA.TASK_HISTORY("
            f"SCHEMA_NAME => '{self.schema}', RESULT_LIMIT => 10000)) WHERE ({where}) "
            f"AND SCHEDULED_TIME <= '{self.clock.now().isoformat()}'::TIMESTAMP_TZ "
            "ORDER BY SCHEDULED_TIME, ATTEMPT_NUMBER, NAME"
        )

    def states(self):
        return dict(self.history())

    def await_state(self, name, state, count=1):
        eventually(lambda: self.history().count((name, state)) == count)

    def open_gate(self):
        self("INSERT INTO gate VALUES (TRUE)")

    def log(self):
        return [line for (line,) in self("SELECT line FROM log")]

    def tasks(self, column="state"):
        return {row["name"]: row[column] for row in self.session.sql("SHOW TASKS").collect()}
