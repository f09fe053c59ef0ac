"""A draft of a job, which also knows the job's model and the names that its templates use."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

from snoweaver.editing.changes import change_files, new_problems
from snoweaver.editing.drafts import Draft, read_values
from snoweaver.editing.job_edits import check_new_name, new_job_file
from snoweaver.editing.schema_files import missing_schemas, with_modeline
from snoweaver.errors import Problem, ProjectError
from snoweaver.project import Project
from snoweaver.project.bases import inherited_keys
from snoweaver.project.inheritance import extended, own_keys, with_defaults_last
from snoweaver.project.models import Job
from snoweaver.project.models.base import spelling
from snoweaver.project.shapes import job_model, templates_in
from snoweaver.project.yaml.values import mapping_at
from snoweaver.project.yaml.writer import dump_yaml
from snoweaver.runtime.templates import analyse
from snoweaver.runtime.templates.usage import texts_in

_FIRST_KEYS = (
    "extends",
    "type",
    "instance",
    "description",
    "variables",
    "method",
    "endpoint",
    "secrets",
)


@dataclass(frozen=True)
class Undeclared:
    # `_vars`, `_secrets` or `_proj`.
    root: str
    name: str
    # Whether it is read as a login, with `.username` or `.password`.
    is_login: bool


class JobDraft(Draft):
    """`settings` hold what the job inherits too. Only what differs from that is written."""

    @classmethod
    def new(cls, project: Project, name: str) -> Self:
        check_new_name(project, name)
        return cls(project, new_job_file(project, name))

    @property
    def model(self) -> type[Job] | None:
        return job_model(self.settings)

    @property
    def secret_types(self) -> dict[str, str]:
        """The project's secrets, with those that this draft would declare."""
        declared: dict[str, str] = {name: s.type for name, s in self.project.secrets.items()}
        return declared | {name: secret.type for name, secret in self.secrets.items()}

    def parse(self) -> None:
        if not self.is_parsed:
            super().parse()
            self.inherited = {}
            self.inherit()

    def inherit(self) -> None:
        """Bring in the keys of the base that `extends` names now, in place of any earlier one's."""
        own = self.own_settings()
        inherited = inherited_keys(self.project.root, own)
        if inherited != self.inherited:
            self.inherited, settings = inherited, dict(extended(deepcopy(inherited), own))
            self.settings.clear()
            self.settings.update(settings)

    def own_settings(self) -> dict[str, Any]:
        if not self.inherited:
            return self.settings
        written = read_values(self.typed) or {}
        return own_keys(self.inherited, self.settings, written)

    def base_keys(self) -> dict[tuple[str, ...], bool]:
        return dict(_base_keys(self.inherited, self.own_settings(), ()))

    def is_inherited(self, *path: str) -> bool:
        """Whether a key has its value from a base alone."""
        return self.base_keys().get(path, False)

    def text(self) -> str:
        own = self.own_settings()
        if self.saved is not None:
            return Draft.text(replace(self, settings=own))
        keys = sorted(own, key=lambda key: (*_FIRST_KEYS, key).index(key))
        return with_modeline(dump_yaml({key: own[key] for key in keys}), self.file, "job")

    def save(self) -> None:
        if self.saved is not None:
            super().save()
            return
        root, changes = self.project.root, self.changes()
        instance = spelling(self.settings.get("instance") or "procedure")
        check_new_name(self.project, self.name, instance)
        change_files(root, changes.new | missing_schemas(root), expected=changes.old)

    def problems(self, settings: dict[str, Any] | None = None) -> list[Problem]:
        """Those for which saving would be refused, with the draft's settings or with others."""
        draft = self if settings is None else replace(self, settings=settings)
        try:
            return new_problems(self.project.root, draft.changes().new)
        except ProjectError as error:
            return error.problems

    def add_variable(self, name: str, kind: str) -> None:
        self.settings["variables"] = mapping_at(self.settings, "variables") | {name: {"type": kind}}
        self.put_defaults_last()

    def put_defaults_last(self) -> None:
        if variables := self.settings.get("variables"):
            self.settings["variables"] = with_defaults_last(variables)

    def undeclared(self, settings: dict[str, Any] | None = None) -> list[Undeclared]:
        """The variables and secrets that its templates use, and that nothing declares yet."""
        settings = self.settings if settings is None else settings
        known = {
            "_vars": settings.get("variables") or {},
            "_secrets": settings.get("secrets") or {},
            "_proj": self.project.variables | self.project_variables,
        }
        found = {}
        for _, template, value in templates_in(self.model, settings) if self.model else ():
            texts = (text for _, text, is_key in texts_in(value) if not is_key)
            for key in (key for text in texts for key in analyse(text).keys):
                declared = known.get(key.root)
                is_open = key.root in template.names and not key.guarded
                if is_open and isinstance(declared, dict) and key.name not in declared:
                    is_login = key.attribute in ("username", "password")
                    found[key.root, key.name] = Undeclared(key.root, key.name, is_login)
        return list(found.values())


def _base_keys(
    inherited: dict[str, Any], own: dict[str, Any], path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], bool]]:
    for key, value in inherited.items():
        yield (*path, key), key not in own
        if isinstance(value, dict):
            yield from _base_keys(value, mapping_at(own, key), (*path, key))
