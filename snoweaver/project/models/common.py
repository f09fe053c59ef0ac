"""The keys that job types share, and the generic job, which adds only its output."""

from typing import Annotated, Literal

from pydantic import Field

from snoweaver.project.models import templates
from snoweaver.project.models.base import Identifier, Line, Model, Name, Names, Seconds
from snoweaver.project.models.durations import Duration
from snoweaver.project.models.load import Load
from snoweaver.project.models.tests import Case
from snoweaver.project.models.variables import Variable


class BaseJob(Model):
    type: str = Field(description="What the job does.")
    extends: Line | None = Field(
        None, description="A file in bases/, without its suffix, whose keys the job takes."
    )
    instance: Literal["procedure", "function", "table_function"] = Field(
        "procedure", description="The kind of routine that the job becomes."
    )
    description: str = Field("", description="What the job is for; shown in its comment.")
    variables: dict[Name, Variable] = Field(
        {}, description="The arguments, in order. Those with a default come last."
    )
    macros: Names = Field([], description="Libraries in macros/ whose macros the job calls.")
    functions: Names = Field([], description="Python functions in functions/ that the job calls.")
    save_results: bool = Field(
        False, description="Save the output in the RESULTS table. Procedures only."
    )
    load: Load | None = Field(
        None, description="Loads the records into a typed table. Procedures only."
    )
    scope: Line | None = Field(
        None, description="The SCOPE of saved rows. Default: `stored_as`, or the job's name."
    )
    keep_results: Duration | None = Field(
        None,
        description="A successful run deletes the job's rows in RESULTS that are older than this, "
        "such as `30 days`. Default: all are kept.",
    )
    freshness: Duration | None = Field(
        None,
        description="The job is stale when its last success is older than this, such as `6 hours`, "
        "or it has none. Procedures only.",
    )
    stored_as: Name | None = Field(
        None,
        description="The name on the job's rows in RESULTS and STATE, and of its folder on the "
        "stage. Default: the job's name. `snoweaver job rename` sets it to the old one.",
    )
    on_error: Literal["fail", "continue"] = Field(
        "fail",
        description="With `continue`, a failed row gives NULL in a function "
        "and fills ERROR in a table function.",
    )
    batch_size: int | None = Field(
        None,
        ge=1,
        le=100_000,
        description="The most rows that a function takes at once. Default: derived from the job.",
    )
    tests: list[Case] = Field([], description="Cases that `snoweaver test` runs, offline.")

    @property
    def all_functions(self) -> list[str]:
        """Those in `functions`, and those that other keys name."""
        return self.functions

    def stored_name(self, name: str) -> str:
        """The name on the job's rows, state and files. `name` is the job's, from its file."""
        return self.stored_as or name


class GenericJob(BaseJob):
    """Renders a template."""

    type: Literal["generic"] = Field(description="Renders a template.")
    output: Annotated[str, templates.OUTPUT] = Field(description="What the job returns.")
    output_format: Literal["text", "json"] = Field(
        "text", description="Return the output as VARCHAR, or as a VARIANT of its JSON."
    )


class NetworkJob(BaseJob):
    timeout: Seconds = Field(
        60, description="Seconds for a whole request or command; for a file, seconds of silence."
    )
    hosts: Annotated[Names, templates.HOSTS] = Field(
        [],
        description="Hosts that the job may reach besides its endpoint's, "
        "as `host`, `host:port` or `*.example.com`.",
    )
    integration: Identifier | None = Field(
        None, description="An existing external access integration. Default: the project's."
    )
