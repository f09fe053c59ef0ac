"""Reads snoweaver.yml and resolves it for one target."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from snoweaver.errors import Problem, UsageError
from snoweaver.project.files import Files
from snoweaver.project.models import ProjectSettings, Secret, Target, TargetSettings
from snoweaver.project.report import Report
from snoweaver.project.settings.env_vars import EnvVars
from snoweaver.project.settings.environment import read_environment, secret_variables
from snoweaver.project.shapes import keys_of
from snoweaver.project.sql_names import RESERVED_WORDS
from snoweaver.project.validation import validate
from snoweaver.project.wording import closest, describe, find_name, listing, suggest
from snoweaver.project.yaml.scalars import typed
from snoweaver.project.yaml.source import Document, KeyPath, dotted
from snoweaver.project.yaml.values import map_texts, mapping_at

LOCAL = "local"
LOCAL_DATABASE = "SNOWEAVER"
# Marks a variable that has no value yet. Null cannot, because a request may send null.
UNSET = "<unset>"


@dataclass
class Settings:
    """As much of the project file as could be understood, so that jobs are checked regardless."""

    name: str = "project"
    target: Target | None = None
    target_names: list[str] = field(default_factory=lambda: [LOCAL])
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    # The declared names. None when the file is too broken to tell.
    variable_names: set[str] | None = None
    secret_names: set[str] | None = None
    # For each target, the variables whose values are known.
    variables: dict[str, dict[str, Any]] = field(default_factory=dict)
    secrets: dict[str, Secret] = field(default_factory=dict)

    @property
    def target_variables(self) -> dict[str, Any]:
        """The chosen target's, or those of `local` if the file has a mistake."""
        return self.variables.get(self.target.name if self.target else LOCAL, {})


def read_settings(files: Files, target: str, report: Report) -> Settings:
    found = files.project_files()
    if not found:
        raise UsageError(f"There is no snoweaver.yml in {files.root}. Run `snoweaver init` there.")
    for extra in found[1:]:
        report.error(Problem(extra, 1, f"{found[0]} is the project file already.", "Remove one."))
    document = files.read_yaml(found[0], report)
    if document is None:
        return Settings()

    written = mapping_at(document.data, "targets")
    names = list(dict.fromkeys([LOCAL, *map(_target_name, written)]))
    chosen = find_name(target.strip(), names)
    key = next((key for key in written if _target_name(key) == chosen), LOCAL)
    environment = read_environment(files, chosen or LOCAL, report)
    env_vars = EnvVars(
        document, chosen or LOCAL, environment, lambda at: _is_needed(document, key, at), report
    )
    data = map_texts(document.data, env_vars.fill)
    model = _validate(document, data, env_vars.unfilled, report)
    if chosen is None and model:
        remedy = suggest(target, names, f"The project has {listing(names)}.")
        raise UsageError(f"There is no target {describe(target)} in {document.file}. {remedy}")

    settings = Settings(target_names=names, environment=environment)
    for name in (LOCAL, *written):
        settings.variables[_target_name(name)] = _known_variables(data, name, env_vars.unfilled)
    if isinstance(data, dict):
        _note_declared_names(settings, data, key)
        _check_targets(document, report)
        _warn_of_unset(document, data, key, report)
    if model:
        settings.name = model.name
        settings.target = _resolve_target(model, key)
        settings.secrets = _resolve_secrets(model, key)
        _check_names(document, model, report)
    return settings


def _target_name(key: str) -> str:
    return LOCAL if key.lower() == LOCAL else key


def _is_needed(document: Document, target: str, path: KeyPath) -> bool:
    if path[:1] == ("targets",):
        return path[1:2] == (target,)
    if path[:1] == ("variables",) and len(path) > 1:
        return path[1] not in mapping_at(document.data, "targets", target, "variables")
    names_account_object = path == ("integration",) or (
        path[:1] == ("secrets",) and path[-1] in ("object", "auth_integration")
    )
    if names_account_object:
        return _target_name(target) != LOCAL and not document.has("targets", target, *path)
    return True


def _validate(
    document: Document, data: Any, unfilled: list[KeyPath], report: Report
) -> ProjectSettings | None:
    own = Report()
    model, _ = validate(ProjectSettings, document, data, own)
    # A key that `env_var` left empty is reported already, or belongs to another target.
    excused = {f"`{dotted(path)}` is empty." for path in unfilled}
    report.problems += [problem for problem in own.problems if problem.cause not in excused]
    return model


def _known_variables(data: Any, target: str, unfilled: list[KeyPath]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for section in (("variables",), ("targets", target, "variables")):
        for name, value in mapping_at(data, *section).items():
            values[name] = typed(value)
            if value == UNSET or any(at[: len(section) + 1] == (*section, name) for at in unfilled):
                del values[name]
    return values


def _warn_of_unset(document: Document, data: Any, target: str, report: Report) -> None:
    written = {
        name: (section, value)
        for section in (("variables",), ("targets", target, "variables"))
        for name, value in mapping_at(data, *section).items()
    }
    for name, (section, value) in written.items():
        if value == UNSET:
            cause = f"`{name}` has no value yet, so a job that needs it fails."
            report.warn(document.problem((*section, name), cause, f"Write it in place of {UNSET}."))


def _note_declared_names(settings: Settings, data: dict[str, Any], target: str) -> None:
    def declared(section: str) -> set[str] | None:
        misspelt = any(
            suggest(key, [section]) for key in data if key not in keys_of(ProjectSettings)
        )
        if misspelt or not isinstance(data.get(section), dict | None):
            return None
        return {*mapping_at(data, section), *mapping_at(data, "targets", target, section)}

    settings.variable_names, settings.secret_names = declared("variables"), declared("secrets")


def _check_targets(document: Document, report: Report) -> None:
    targets = mapping_at(document.data, "targets")
    _refuse_case_clashes(document, ("targets",), targets, report)
    every = list(targets) if LOCAL in map(_target_name, targets) else [LOCAL, *targets]
    for name, target in targets.items():
        at = ("targets", name)
        if not isinstance(target, dict | None):
            continue
        # A misspelt `database` is reported as that.
        has_database = any(
            closest(key, ["database"]) and document.has(*at, key) for key in target or {}
        )
        if _target_name(name) != LOCAL and not has_database:
            cause = f"The target `{name}` has no `database`."
            report.error(document.problem(at, cause, "Name the database to deploy to."))
        if _target_name(name) == LOCAL and document.has(*at, "connection"):
            cause = "`local` is the embedded engine, so it takes no `connection`."
            report.error(document.problem((*at, "connection"), cause, "Rename this target."))
        for section in ("variables", "secrets"):
            declared = mapping_at(document.data, section)
            for key in mapping_at(target, section):
                on_all = all(key in mapping_at(targets, other, section) for other in every)
                if key not in declared and not (on_all and section == "variables"):
                    cause = f"The target `{name}` overrides `{key}`, which is not declared."
                    remedy = suggest(key, declared, f"Add it to the project's own `{section}` too.")
                    report.error(document.problem((*at, section, key), cause, remedy))


def _resolve_target(model: ProjectSettings, key: str) -> Target:
    target = model.targets.get(key) or TargetSettings.model_validate({})
    return Target.model_validate(
        target.model_dump(exclude={"variables", "secrets"})
        | {
            "name": _target_name(key),
            "database": _quoted_if_reserved(target.database or LOCAL_DATABASE),
            "schema_name": _quoted_if_reserved(target.schema_name or model.name.upper()),
            "integration": target.integration or model.integration,
        }
    )


def _quoted_if_reserved(name: str) -> str:
    return f'"{name.upper()}"' if name.upper() in RESERVED_WORDS else name


def _resolve_secrets(model: ProjectSettings, key: str) -> dict[str, Secret]:
    overrides = model.targets[key].secrets if key in model.targets else {}
    return {
        name: secret.model_copy(
            update=overrides[name].model_dump(exclude_none=True) if name in overrides else None
        )
        for name, secret in model.secrets.items()
    }


def _check_names(document: Document, model: ProjectSettings, report: Report) -> None:
    _refuse_case_clashes(document, ("secrets",), model.secrets, report)
    owners: dict[str, str] = {}
    for name, secret in model.secrets.items():
        for variable in secret_variables(name, secret):
            if owners.setdefault(variable, name).lower() != name.lower():
                cause = f"The secrets `{owners[variable]}` and `{name}` would both read {variable}."
                report.error(document.problem(("secrets", name), cause, "Rename one."))
    for key in (LOCAL, *model.targets):
        for name, secret in _resolve_secrets(model, key).items():
            if secret.auth_integration and secret.type != "oauth2":
                own = ("targets", key, "secrets", name)
                at = own if document.has(*own) else ("secrets", name)
                cause = f"`auth_integration` serves oauth2 secrets, and `{name}` is {secret.type}."
                report.error(document.problem((*at, "auth_integration"), cause, "Remove it."))


def _refuse_case_clashes(
    document: Document, at: KeyPath, names: Iterable[str], report: Report
) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if seen.setdefault(name.lower(), name) != name:
            cause = f"`{name}` and `{seen[name.lower()]}` differ only in letter case."
            report.error(document.problem((*at, name), cause, "Rename one."))
