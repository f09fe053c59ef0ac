"""The scratch project of `doctor --selftest`. None of its jobs sends a request."""

import json
from pathlib import Path

from snoweaver.project.models import Target

AWKWARD_TEXT = "it's $$ \\ & \u00e9"
ASSET_PATH, ASSET = "reference/two words.csv", "a,b\n1,2\n"

_VARIABLES = {
    "word": {"type": "text"},
    "amount": {"type": "number", "default": 1.5},
    "flag": {"type": "boolean", "default": True},
    "filter": {"type": "object", "default": {"a": AWKWARD_TEXT}},
    "tags": {"type": "array", "default": [1]},
}
_ALL_VALUES = "[_vars.word, _vars.amount, _vars.flag, _vars.filter, _vars.tags]"
_ECHO = {
    "type": "generic",
    "variables": _VARIABLES,
    "output_format": "json",
    "output": f"{{{{ {_ALL_VALUES} }}}}",
}
# Only jobs that talk to a server run in batches. This one fails before it sends anything,
# with its arguments in the error.
_BATCHED = {
    "type": "web",
    "variables": _VARIABLES,
    "endpoint": "https://selftest.invalid/",
    "prehook": f"{{{{ raise_exception('got ' ~ json_dumps({_ALL_VALUES})) }}}}",
    "on_error": "continue",
}
_WORD = {"type": "generic", "variables": {"word": {"type": "text"}}, "output": "{{ _vars.word }}"}
JOBS = {
    "as_procedure": _ECHO,
    "as_function": _ECHO | {"instance": "function"},
    "as_table": _ECHO | {"instance": "table_function"},
    "batched_function": _BATCHED | {"instance": "function"},
    "batched_table": _BATCHED | {"instance": "table_function"},
    "failing": {"type": "generic", "output": "{{ raise_exception('as planned') }}"},
    "as_json": {
        "type": "generic",
        "variables": {"text": {"type": "text"}},
        "output_format": "json",
        "output": "{{ json_loads(_vars.text) }}",
    },
    "calling": {
        "type": "generic",
        "output_format": "json",
        "output": "{{ [call_proc('as_json', '19.99'), call_proc('as_json', '{\"a\": [1.5]}'), "
        "call_proc('as_json', 'null'), call_proc('as_procedure', none, 2.5, false, {'k': 1})] }}",
    },
    "changing": {"type": "generic", "instance": "function", "output": "{{ _sys.run_id }}"},
    "nesting": {"type": "generic", "output": "{{ call_proc('saving', 'nested') }}"},
    "saving": _WORD | {"save_results": True, "keep_results": "1 day"},
    "loading": {
        "type": "generic",
        "variables": {"text": {"type": "text"}},
        "output_format": "json",
        "output": "{{ json_loads(_vars.text) }}",
        "load": {
            "table": "loaded",
            "key": "id",
            "columns": {"tags": "ARRAY", "opens": "TIME", "late": "BOOLEAN"},
            "delete_when": "{{ _record.get('gone') }}",
            "bad_values": "reject",
        },
    },
    "each": {
        "type": "web",
        "method": "POST",
        "for_each": {"table": "each_source", "key": ["id", "seen"]},
        "prehook": "{{ raise_exception(json_dumps(_row)) }}",
        "endpoint": "https://selftest.invalid/{{ _row.id }}",
    },
    "stale": _WORD | {"freshness": "1 day"},
    "superseded": _WORD,
}
_UNCHANGED: dict[str, object] = {
    "id": 1,
    "note": f'{AWKWARD_TEXT}, "\r\n',
    "empty": "",
    "tags": [{"a": 1.5}],
}
_UNCHANGED |= {"opens": "09:30:15", "at": "2026-01-31T10:00:00.25+02:00", "n": 10, "mixed": 2}
# The second widens N and MIXED, notes LATE's field in its comment, and brings each kind of change.
LOADS: tuple[list[dict[str, object]], ...] = (
    [_UNCHANGED, {"id": 2}, {"id": 3}],
    [
        _UNCHANGED,
        {"id": 2, "n": 0.5, "mixed": {}, "late": True},
        {"id": 3, "gone": True},
        {"id": 4},
        {"n": 1},
    ],
)
SUPERSEDING = _WORD | {"variables": _VARIABLES}
CHAIN = {
    # Later deploys must know it by the comment that SHOW STREAMS gives.
    "streams": {"new_results": {"table": "RESULTS"}},
    "tasks": {
        "first": {"job": "saving", "args": {"word": "from a task"}},
        "query": {"sql": "SELECT {{ output_of('first') }} || ', a query'", "after": "first"},
        "block": {
            "sql": "BEGIN RETURN {{ output_of('query') }} || ', a block'; END",
            "after": "query",
        },
        "unset": {"sql": "SELECT NULL"},
        "last": {
            "job": "saving",
            "bind": {
                "word": "{{ output_of('block') }} || NVL({{ output_of('unset') }}, ' and NULL')"
            },
            "after": ["block", "unset"],
        },
    },
    "timeout": 600,
}
FAILING_HANDLER = {
    "tasks": {"first": {"job": "failing"}},
    "on_failure": {"sql": "CALL saving({{ error() }}); CALL failing()"},
    # Its RETURN must not end the task before the error of `on_failure` is raised again.
    "finally": {"sql": "BEGIN RETURN 1; END"},
    "timeout": 600,
}
BRANCHING = {
    "tasks": {
        "first": {"job": "failing"},
        "passed": {"sql": "SELECT 1", "after": "first"},
        "rescue": {"sql": "SELECT 1", "after": "first", "run_if": "any_failed"},
    },
    "timeout": 600,
}


def write_project(root: Path, target: Target, schema: str, warehouse: str | None) -> None:
    settings = target.model_dump(include={"database", "python", "package_repository"})
    settings |= {"schema": schema, **({"warehouse": warehouse} if warehouse else {})}
    write(root, "snoweaver.yml", {"name": "selftest", "targets": {target.name: settings}})
    for name, job in JOBS.items():
        write(root, f"jobs/{name}.yml", job)
    write(root, f"stage_assets/{ASSET_PATH}", ASSET)


def write(root: Path, path: str, content: object) -> None:
    """Anything but text is written as JSON, which is valid YAML."""
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
    (root / path).write_text(text, "utf-8", newline="\n")
