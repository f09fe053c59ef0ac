import json
import re

import pytest

from snoweaver.project import inspect_project

ONE_TASK = "tasks: {a: {sql: SELECT 1}}"


def findings(project, text, label="error"):
    """What `check` says, as (line, message), for the pipeline's own file."""
    project.write("pipelines/nightly.yml", text)
    outcome = project.cli("check")
    assert outcome.code == (2 if label == "error" else 0), outcome.err
    found = re.findall(rf"^pipelines/nightly.yml:(\d+): {label}: (.*)$", outcome.err, re.MULTILINE)
    return [(int(line), message) for line, message in found]


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ("{sql: SELECT 1, after: [frist]}", "not a task. Did you mean `first`?"),
        ("{sql: SELECT 1, after: b}", "cycle: b -> b"),
        ("{job: ecko}", "no job 'ecko'. Did you mean `echo`?"),
        ("{job: echo}", "needs `text`"),
        ("{job: echo, args: {text: a, time: 2}}", "no argument `time`. Did you mean `times`?"),
        ("{job: echo, args: {text: a, times: two}}", "must be a number"),
        ("{job: echo, args: {text: a}, bind: {TEXT: '1'}}", "given twice"),
        ("{job: echo, args: {text: \"{{ output_of('first') }}\"}}", "use `bind`"),
        ("{job: echo, bind: {text: '1; DROP TABLE t'}}", "one SQL expression"),
        ("{job: echo, bind: {text: '1), (2'}}", "with no partner"),
        ("{job: echo, bind: {text: \"Region: {{ config('region') }}\"}}", "words need quotes"),
        ("{job: echo, bind: {text: CURRENT_USER, times: done}}", "words need quotes"),
        ("{job: echo, bind: {text: The load is over}}", "words need quotes"),
        ("{job: echo, bind: {text: \"{{ config('region') }} was loaded\"}}", "words need quotes"),
        ("{sql: SELECT 1, when: \"SYSTEM$PREDECESSORS_STATE('ALL_DONE')\"}", "is a preview"),
        ("{sql: SELECT 1, when: \"TRY_TO_NUMBER('1') = 1\"}", "does not allow TRY_TO_NUMBER()"),
        ("{sql: \"SELECT {{ 'a' * 10 ** 12 }}\"}", "cannot be rendered"),
        ("{job: echo, sql: SELECT 1}", "has job and sql"),
        ("{after: first}", "nothing to do"),
        ("{sql: SELECT 1, args: {a: 1}}", "`args` goes with `job`"),
        ("{sql: '-- later'}", "holds no SQL"),
        ('{sql: "SELECT \'a"}', "never closed"),
        ("{sql: 'SELECT {{ _proj.nope }}'}", "no key `nope`"),
        ("{sql: 'SELECT {{ nope }}'}", "'nope' is undefined"),
        ("{sql: 'SELECT {{ error }}'}", "needs its brackets"),
        ("{sql: 'SELECT {{ error() }}'}", "only in `on_failure`"),
        ("{sql: \"SELECT {{ config('x') }}\"}", "`config` has no `x`"),
        ("{sql: \"SELECT {{ output_of('first') }}\"}", "does not run before it"),
        ("{sql: \"SELECT {{ output_of('first') }}\", after: first}", "no output to read"),
        ("{sql: \"SELECT '{{ output_of('first') }}'\", after: first}", "inside quotes"),
        ("{sql: \"SELECT {{ 'a' ~ output_of('first') }}\", after: first}", "must stand alone"),
        ("{sql: 'SELECT $${{ 1 }}$$'}", "between $$"),
        ("{sql: SELECT 1, when: \"PARSE_JSON('1') = 1\"}", "does not allow PARSE_JSON()"),
        ("{sql: SELECT 1, warehouse: w, serverless: small}", "both given"),
        ("{sql: SELECT 1, timeout: 0}", "at least 1"),
        ("{sql_file: missing.sql}", "no file 'missing.sql'"),
        ("{sql_file: ../outside.sql}", "not a path inside the project"),
        ("{sql: SELECT 1, run_if: all_done}", "`b` has none"),
        ("{sql: SELECT 1, run_if: any_fail, after: first}", "Did you mean `any_failed`?"),
        ("{sql: SELECT 1, run_if: one_failed, after: first}", "rule is `any_failed`"),
        ("{sql: SELECT 1, targets: [locl]}", "no target 'locl'. Did you mean `local`?"),
        ("{sql: SELECT 1, targets: []}", "`targets` is empty"),
        ("{run: jobs/echo.yml}", "neither a .py nor an .ipynb"),
    ],
)
def test_a_mistake_in_a_task_is_refused_at_its_line(project, task, cause):
    text = f"tasks:\n  first: {{sql: DELETE FROM t}}\n  b: {task}\nconfig: {{region: eu}}"
    [(line, message)] = findings(project, text)
    assert line == 3
    assert cause in message


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        ("schedule: USING CRON 0 25 * * * UTC", "'25' is not a cron hour"),
        ("schedule: USING CRON 0 6 * * 5#2 UTC", "not a cron weekday"),
        ("schedule: USING CRON 0 6 * * * Europe/Pariss", "Did you mean Europe/Paris?"),
        ("schedule: 5 SECONDS", "10 seconds to 192 hours"),
        ("timezone: Europe/Pariss", "Did you mean Europe/Paris?"),
        ("retries: 31", "at most 30"),
        ("overlap: some", "none, children or all"),
        ("target_completion: 25 HOURS", "10 seconds to 24 hours"),
        ("finally: {sql: \"SELECT {{ output_of('a') }}\"}", "follows no task"),
        ("streams: {results: {table: RESULTS}}", "cannot be named `results`"),
        ("streams: {job_rows: {table: RESULTS}}", "cannot be named `job_rows`"),
        ("streams: {runs: {table: job_runs}}", "is a view"),
        ("shedule: 5 MINUTES", "Did you mean `schedule`?"),
    ],
)
def test_a_mistake_in_a_setting_is_refused_at_its_line(project, key, cause):
    [(line, message)] = findings(project, f"{ONE_TASK}\n{key}\n")
    assert line == 2
    assert cause in message


def test_one_run_reports_every_mistake(project):
    project.write("sql/load.sql", "SELECT 1;\n\nSELECT {{ config('regin') }};\n")
    text = """
        schedule: USING CRON 61 * * * * UTC
        retries: many
        config: {region: eu}
        tasks:
          a: {sql: SELECT 1, after: c, colour: red}
          b: {job: nope, after: a}
          c: {sql_file: sql/load.sql, after: b}
          C: {sql: SELECT 1}
          finally: {sql: SELECT 1}
        """
    assert [line for line, _ in findings(project, text)] == [1, 2, 5, 5, 6, 8, 9]
    assert "sql/load.sql:3: error: `config` has no `regin`. Did you" in project.fails(
        "check", code=2
    )


def test_a_job_with_its_own_problem_is_not_blamed_on_the_pipeline(project):
    project.job("echo", "type: nonsense")
    assert findings(project, "tasks: {a: {job: echo}}") == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("schedule: USING CRON * 10 * * SUN UTC", "sixty times"),
        ("schedule: USING CRON 30 2 * * * America/New_York", "02:30 is skipped"),
        ("schedule: USING CRON 30 1 * * * America/New_York", "01:30 happens twice"),
        ("when: SYSTEM$STREAM_HAS_DATA('fresh')\nstreams: {fresh: {table: RESULTS}}", "consumes"),
        ("when: SYSTEM$STREAM_HAS_DATA('frsh')\nstreams: {fresh: {table: t}}", "mean `fresh`?"),
    ],
)
def test_what_does_not_do_what_it_seems_to_gets_a_warning(project, text, cause):
    [(line, message)] = findings(
        project, f"{text}\ntasks: {{a: {{sql: SELECT * FROM fresh}}}}", "warning"
    )
    assert line == 1
    assert cause in message


def test_a_consumed_stream_and_the_last_friday_pass_in_silence(project):
    text = """
        schedule: USING CRON 0 6 * * 5L UTC
        when: system$stream_has_data('Fresh')
        streams: {fresh: {table: RESULTS}}
        tasks: {a: {sql: insert into t select * from acme.fresh}}
        """
    assert findings(project, text, "warning") == []


@pytest.mark.parametrize(
    "value", ["true", "NULL", "current_date", "DATE '2030-01-01'", "NOT true", "upper('a')"]
)
def test_a_bind_may_open_with_a_word_of_sql(project, value):
    text = json.dumps({"tasks": {"a": {"job": "echo", "bind": {"text": value}}}})
    assert findings(project, text, "warning") == []


def test_two_tasks_that_consume_one_stream_get_a_warning(project):
    task = "{sql: INSERT INTO t SELECT * FROM fresh}"
    text = f"streams: {{fresh: {{table: RESULTS}}}}\ntasks: {{a: {task}, b: {task}}}"
    [(_, message)] = findings(project, text, "warning")
    assert "a and b all consume `fresh`" in message


def test_two_pipelines_cannot_share_a_stream(project):
    text = f"{ONE_TASK}\nstreams: {{fresh: {{table: RESULTS}}}}"
    project.write("pipelines/hourly.yml", text)
    [(_, message)] = findings(project, text)
    assert "pipelines/hourly.yml" in message


def tasks_after(parents_of, count):
    tasks = {f"t{n}": {"sql": "SELECT 1", "after": parents_of(n)} for n in range(count)}
    return json.dumps({"tasks": tasks}, indent=1)


def chain(n):
    return [f"t{n - 1}"] if n else []


@pytest.mark.parametrize(
    ("parents_of", "count", "cause"),
    [
        (chain, 1000, "With its root, this pipeline has 1,001 tasks"),
        (lambda n: [], 101, "101 tasks have no `after`"),
        (lambda n: ["t0"] if n else [], 102, "101 tasks run straight after `t0`"),
        (lambda n: chain(n) if n < 101 else [f"t{k}" for k in range(n)], 102, "after 101 tasks"),
        (lambda n: [f"t{(n - 1) % 999}"], 999, "in a cycle"),
    ],
)
def test_snowflakes_limits_on_a_graph(project, parents_of, count, cause):
    [(_, message)] = findings(project, tasks_after(parents_of, count))
    assert cause in message


def test_the_deepest_graph_builds_and_draws(project):
    project.write("pipelines/nightly.yml", tasks_after(chain, 999))
    assert project.cli("build").code == 0
    drawn = project.cli("pipeline", "graph", "nightly").out.splitlines()
    assert drawn[-1] == "● t998  sql SELECT 1"


def test_project_variables_work_in_every_setting(project):
    project.write(
        "snoweaver.yml",
        """
        name: acme
        variables: {every: null, limit: 90, code: 7}
        targets:
          prod: {database: D, variables: {every: 2 hours}}
        """,
    )
    project.write(
        "pipelines/nightly.yml",
        """
        schedule: "{{ _proj.every }}"
        timeout: "{{ _proj.limit }}"
        tasks:
          a: {job: ECHO, args: {Text: "{{ _proj.code }}", times: "{{ _proj.code }}"}}
        """,
    )
    local, prod = (inspect_project(project.root, t).pipelines["nightly"] for t in ("local", "prod"))
    assert (local.schedule, prod.schedule.text) == (None, "2 HOURS")
    assert local.settings.timeout == 90
    assert local.tasks["a"].arguments == {"text": "7", "times": 7}


ML = "type: ml, compute_options: {compute_pool: p%s}, properties: {result_stage: '@DATA'%s}"


@pytest.mark.parametrize(
    ("task", "bundle", "line", "cause"),
    [
        ("main.py", "type: ml, properties: {result_stage: '@DATA'}", 4, "compute_pool`"),
        ("main.py", "type: ml, compute_options: {compute_pool: p}", 4, "result_stage"),
        ("main.py", "type: ml, compute_type: warehouse", 4, "only on a compute pool"),
        ("main.py", ML % (", runtime_version: V2.9-CPU-PY3.12", ""), 4, "like '2.9.0'"),
        ("main.py", ML % (", runtime_version: 2.8.1", ""), 4, "or later"),
        ("main.py", ML % (", min_instances: 2", ""), 4, "above `target_instances`"),
        ("main.py", ML % (", target_instances: two", ""), 4, "whole number"),
        ("main.py", ML % (", target_instance: 2", ""), 4, "mean `target_instances`?"),
        ("main.py", ML % ("", ", requirements_file: r.txt"), 4, "beside the file"),
        ("main.py:fit", ML % ("", ""), 4, "whole .py file"),
        ("main.py", "properties: {result_stage: '@DATA'}", 4, "Add `type: ml`"),
        ("main.py", "compute_options: [a]", 4, "must be a mapping"),
        ("main.py", "secrets: a; b", 4, "list of Snowflake names"),
        ("main.py", "compute_options: {compute_pool: a; b}", 4, "not a Snowflake name"),
        ("main.py", "propertys: {}", 4, "mean `properties`?"),
        ("main.py", "properties: {requirements_file: r.txt}", 4, "has no 'r.txt'"),
        ("train.ipynb", "compute_type: warehouse", 4, "only on a compute pool"),
        ("broken.ipynb", "type: custom", 3, "not a notebook"),
        ("main.py:fi", "type: custom", 3, "no function `fi`"),
    ],
)
def test_a_mistake_in_a_bundle_is_refused_at_its_line(project, task, bundle, line, cause):
    project.write("code/main.py", "def fit(): ...")
    project.write("code/train.ipynb", '{"cells": []}')
    project.write("code/broken.ipynb", "{")
    [found] = findings(project, f"tasks:\n  a:\n    run: code/{task}\n    bundle: {{{bundle}}}")
    assert (found[0], cause in found[1]) == (line, True), found


def test_a_mistake_in_a_folders_own_specification_names_that_file(project):
    project.write("code/main.py", "")
    project.write("code/code_bundle.yml", "bundle:\n  type: custom\n  language: java")
    project.write("pipelines/nightly.yml", "tasks: {a: {run: code/main.py}}")
    assert "code/code_bundle.yml:3: error: `language` cannot" in project.fails("check", code=2)


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ("sql: SELECT 1, targets: prod", "sql: 'SELECT {}'", "does nothing on local"),
        ("sql: SELECT 1, targets: prod", "sql: SELECT 1, targets: prod, when: '{} = 1'", "every"),
        ("sql: BEGIN RETURN TABLE(r); END", "sql: 'SELECT {}'", "returns a table"),
        ("sql: 'UPDATE t SET a = CASE WHEN b THEN return END'", "sql: 'SELECT {}'", "no RETURN"),
        ("run: code/main.py", "sql: 'SELECT {}'", "as in main.py:main"),
        (f"run: code/main.py, bundle: {{{ML % ('', '')}}}", "sql: 'SELECT {}'", "of type ml"),
        ("sql: DELETE FROM t", "run: code/main.py, arguments: ['-n={}']", "no output to read"),
        ("sql: SELECT 1", "run: code/main.py, arguments: '{{{{ config(1) }}}}'", "into `config`"),
    ],
)
def test_an_output_that_cannot_be_had_is_refused_where_it_is_read(project, first, second, cause):
    project.write("snoweaver.yml", "name: acme\ntargets: {prod: {database: D}}")
    project.write("code/main.py", "")
    second = second.format('{{ output_of("a") }}')
    [found] = findings(project, f"tasks:\n  a: {{{first}}}\n  b: {{{second}, after: a}}")
    assert (found[0], cause in found[1]) == (3, True), found
