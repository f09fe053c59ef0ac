"""The model of snoweaver.yml."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from snoweaver.project.models.base import (
    Identifier,
    Line,
    Model,
    Name,
    QualifiedName,
    Structure,
    matching,
)

SecretType = Literal["generic_string", "password", "oauth2"]

_project_name = matching(
    r"[A-Za-z_][A-Za-z0-9_]{0,199}",
    "a usable name",
    "It becomes part of schema and role names: use letters, digits and underscores, "
    "and start with a letter.",
)
_target_name = matching(
    r"[A-Za-z0-9_][A-Za-z0-9_-]{0,99}",
    "a usable name",
    "Use letters, digits, hyphens and underscores.",
)
ProjectName = Annotated[str, AfterValidator(_project_name)]
TargetName = Annotated[str, AfterValidator(_target_name)]


class SecretOverride(Model):
    """What one target changes about a secret."""

    type: SecretType | None = Field(None, description="The kind of secret on this target.")
    object: QualifiedName | None = Field(
        None, description="An existing secret to use on this target."
    )
    auth_integration: Identifier | None = Field(
        None, description="The security integration of an `oauth2` secret on this target."
    )


class Secret(Model):
    """A secret's name and kind. Its value never stands in a project file."""

    type: SecretType = Field(
        description="One text value, a user name with a password, or an OAuth token."
    )
    object: QualifiedName | None = Field(
        None, description="An existing Snowflake secret to use instead of creating one."
    )
    auth_integration: Identifier | None = Field(
        None, description="The security integration that renews an `oauth2` secret."
    )


class _Account(Model):
    connection: Line | None = Field(
        None,
        description="A connection in connections.toml or config.toml. "
        "Without it, the SNOWFLAKE_* environment variables are used.",
    )
    account_identifier: Line | None = Field(
        None, description="ORGANIZATION-ACCOUNT, for the manifest that `build --dcm` writes."
    )
    role: Identifier | None = Field(None, description="The role that deploys and runs.")
    warehouse: Identifier | None = Field(
        None, description="The warehouse for statements, and for tasks that name none."
    )
    integration: Identifier | None = Field(
        None,
        description="An existing external access integration to use instead of the project's own.",
    )
    python: Literal["3.11", "3.12", "3.13", "3.14"] = Field(
        "3.12", description="The Python version that handlers run on."
    )
    package_repository: Literal["pypi", "anaconda"] = Field(
        "pypi", description="Where Snowflake finds the handlers' packages."
    )


class TargetSettings(_Account):
    """A place to deploy to."""

    database: Identifier | None = Field(
        None, description="The database. Required, except on `local`, where it is SNOWEAVER."
    )
    schema_name: Identifier | None = Field(
        None, alias="schema", description="The schema. Default: the project's name."
    )
    variables: dict[Name, Structure] = Field(
        {}, description="Project variables that differ on this target."
    )
    secrets: dict[Name, SecretOverride] = Field(
        {}, description="Secrets that differ on this target."
    )


class Target(_Account):
    """A target with its defaults filled in.

    Names stand as SQL would have them: bare ones in any letter case, others in double quotes.
    """

    name: str = Field(description="The target's key in snoweaver.yml.")
    database: str = Field(description="The database that holds the project's schema.")
    schema_name: str = Field(description="The schema that holds every object of the project.")


class ProjectSettings(Model):
    """The project file."""

    name: ProjectName = Field(description="The project's name, for its roles and default schema.")
    description: str = Field("", description="What the project is for.")
    variables: dict[Name, Structure] = Field(
        {}, description="Values that every template reads as `_proj.NAME`."
    )
    secrets: dict[Name, Secret] = Field({}, description="The secrets that jobs may use.")
    integration: Identifier | None = Field(
        None,
        description="An existing external access integration to use instead of the project's own.",
    )
    targets: dict[TargetName, TargetSettings] = Field(
        {}, description="Where the project is deployed. `local` always exists."
    )
