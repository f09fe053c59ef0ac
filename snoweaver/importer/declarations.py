"""Works out the project variables and secret types, which an export does not hold."""

from collections.abc import Iterable

from snoweaver.importer.jobs import ImportedJob
from snoweaver.project import Project
from snoweaver.project.settings.targets import UNSET
from snoweaver.project.sql_names import usable_name
from snoweaver.project.yaml.edits import with_value
from snoweaver.runtime.templates import Key

_LOGIN_PARTS = ("username", "password")


class Declarations:
    """The variables and secrets that some converted files use and the project lacks."""

    def __init__(
        self, project: Project, jobs: Iterable[ImportedJob], library_keys: Iterable[Key]
    ) -> None:
        keys = list(library_keys)
        self.secrets: dict[str, dict[str, str]] = {}
        for job in jobs:
            keys += job.usage.keys
            logins = {
                key.name
                for key in job.usage.keys
                if key.root == "_secrets" and key.attribute in _LOGIN_PARTS
            }
            for alias, name in job.settings["secrets"].items():
                if name not in project.secrets:
                    secret = self.secrets.setdefault(name, {"type": "generic_string"})
                    secret |= {"type": "password"} if alias in logins else {}
        # A variable that is read with a fallback needs no value, so it is not asked for.
        used = {key.name for key in keys if key.root == "_proj" and not key.guarded}
        self.variables = sorted(used - project.variables.keys())
        guarded = {key.name for key in keys if key.root == "_proj"} - used
        self.optional_variables = sorted(guarded - project.variables.keys())

    def added_to(self, text: str, file: str) -> str:
        for name in self.variables:
            text = with_value(text, ("variables", name), UNSET, file)
        for name, secret in self.secrets.items():
            text = with_value(text, ("secrets", name), secret, file)
        return text


def name_secrets(project: Project, jobs: Iterable[ImportedJob]) -> None:
    """Give the jobs' secrets the project's names for them, or else names in lower case."""
    declared = {name.lower(): name for name in project.secrets}
    given: dict[str, str] = {}
    for job in jobs:
        for alias, written in job.settings["secrets"].items():
            plain = written.lower()
            name = (
                plain if plain.isidentifier() and plain.isascii() else usable_name(plain, "secret")
            )
            if given.setdefault(name, plain) != plain:
                cause = f"The secrets {written} and {given[name].upper()} would both be `{name}`."
                job.keys.refuse("secrets", cause, "Rename one in the export.")
            job.settings["secrets"][alias] = declared.get(name, name)
