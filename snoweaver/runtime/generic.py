"""The generic job: one template."""

from collections.abc import Iterator
from typing import Any

from .run import Output, Run
from .settings import GenericSettings
from .templates import Templates


class GenericAction:
    many = False

    def __init__(self, job: GenericSettings, templates: Templates) -> None:
        compile_output = templates.json if job["output_format"] == "json" else templates.text
        self._output = compile_output(job["output"], "output")

    def pages(self, run: Run) -> Iterator[Output]:
        yield Output([self._output(run.names | run.prehook)])

    def preview(self, run: Run) -> dict[str, Any]:
        return {"output": self._output(run.names | run.prehook)}
