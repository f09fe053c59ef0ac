"""`save_results`: a row of RESULTS for each value."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ..database import TIMESTAMP, timestamp_text
from ..definition import stored_name
from ..errors import JobError
from ..run import Output, Run
from ..values import MAX_VALUE_BYTES, dumps_variant
from .spool import BIND_BYTES, JsonLines, SpoolStage

# A line's values share one copy of the headers. Longer lines would cost the engine more memory.
_VALUES_IN_A_LINE = 16

_INSERT = f"""\
INSERT INTO {{schema}}.RESULTS
  (RUN_ID, JOB, SCOPE, SEQ, START_TIME, END_TIME, ARGUMENTS, STATUS_CODE, HEADERS, OUTPUT)
SELECT ?, ?, ?, page.first_seq + item.index, {TIMESTAMP}, {TIMESTAMP},
  PARSE_JSON(?), page.status_code, page.headers, item.value
FROM (
  SELECT sent.value:seq::INT AS first_seq, sent.value:status_code::INT AS status_code,
    sent.value:headers AS headers, sent.value:outputs AS outputs
  FROM {{pages}} sent
) page, LATERAL FLATTEN(INPUT => page.outputs) item"""


class Results:
    step = "save_results"

    def __init__(self, run: Run, stage: SpoolStage) -> None:
        self._run, self._stage = run, stage
        self._saved = self._rows = self.size = 0
        self._lines = JsonLines(stage)

    def encode(self, output: Output) -> Callable[[], None]:
        values, seq = output.values, self._saved + self._rows + 1
        lines = [
            line
            for start in range(0, len(values), _VALUES_IN_A_LINE)
            for line in _lines(output, values[start : start + _VALUES_IN_A_LINE], seq + start)
        ]

        def add() -> None:
            self._lines.add(lines)
            self._rows, self.size = self._rows + len(output.values), self._lines.size

        return add

    def prepare_commit(self) -> Callable[[], Any] | None:
        if not self._rows:
            return None
        run = self._run
        name = stored_name(run.definition)
        binds = [
            *(run.id, name, run.definition["job"]["scope"] or name),
            *map(timestamp_text, (run.start_time, run.clock.now())),
            dumps_variant(run.masker.mask_value(run.arguments)),
        ]
        pages, bound = self._lines.source()
        insert = _INSERT.format(schema=run.definition["schema"], pages=pages)
        return partial(run.database.query, insert, *binds, *bound)

    def committed(self) -> None:
        self._saved += self._rows
        self.discard()

    def discard(self) -> None:
        self._rows = self.size = 0
        self._lines = JsonLines(self._stage)


def _lines(output: Output, values: list[Any], seq: int) -> Iterator[bytes]:
    """Lines of JSON, each small enough for one bind unless it is a single value."""
    group = {"seq": seq, "status_code": output.status_code, "headers": output.headers}
    known = {key: value for key, value in group.items() if value is not None}
    line = dumps_variant({**known, "outputs": values}).encode()
    if len(line) > BIND_BYTES and len(values) > 1:
        size = max(1, len(values) * BIND_BYTES // (2 * len(line)))
        del line
        for start in range(0, len(values), size):
            yield from _lines(output, values[start : start + size], seq + start)
    elif len(line) > MAX_VALUE_BYTES:
        raise JobError(
            f"one value is {len(line) / 2**20:.0f} MB, and Snowflake holds 128 MB at most. "
            "Split it with `records`, or use `response_format: file`."
        )
    else:
        yield line
