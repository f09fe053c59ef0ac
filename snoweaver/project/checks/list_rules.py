"""The rules of the keys that read a list: paging, `filter`, `incremental` and checkpoints."""

import re
from decimal import Decimal

from snoweaver.project.checks.job_rules import Key, Rules
from snoweaver.project.models import Incremental, Paginate, WebJob
from snoweaver.project.wording import describe, suggest
from snoweaver.runtime.credential_variables import credential_variables
from snoweaver.runtime.cursors import format_of, span_in_units, window_unit
from snoweaver.runtime.errors import JobError
from snoweaver.runtime.secrets.credential_names import words
from snoweaver.runtime.templates.usage import drops_items, printed_field

# How a name for a count of pages ends, with its words joined.
_PAGE_COUNTS = frozenset({"pages", "totalpages", "numpages", "pagecount", "lastpage"})


def check_list_keys(rules: Rules, job: WebJob) -> None:
    if job.filter and not (job.records or job.read):
        remedy = 'Say which they are, as in `records: "{{ _response.data }}"`.'
        rules.refuse("filter", "`filter` needs `records`.", remedy, ["records"])
    if job.paginate:
        _check_paginate(rules, job, job.paginate)
        _check_counted_records(rules, job, job.paginate)
    if job.incremental:
        _check_incremental(rules, job, job.incremental)
        _check_cursor(rules, job.incremental)
    _check_checkpoints(rules, job)


def _check_paginate(rules: Rules, job: WebJob, paginate: Paginate) -> None:
    kind = paginate.type
    for key in ("next", "total", "start"):
        if getattr(paginate, key) is not None and key not in paginate.style.keys:
            cause = f"Paging by {kind} takes no `{key}`."
            rules.refuse(("paginate", key), cause, "Remove it, or change `type`.")
    replaces = job.load and job.load.mode == "replace"
    if paginate.steady is not None and not (paginate.is_numbered or job.incremental or replaces):
        cause = f"`steady` has no effect on paging by {kind} without `incremental`."
        rules.warn(("paginate", "steady"), cause, "Remove it.", ["incremental"])
    if "next" in paginate.style.keys and not paginate.next:
        remedy = 'Say where the reply has it, as in `next: "{{ _response.next }}"`.'
        rules.refuse("paginate", f"Paging by {kind} needs `next`.", remedy)
    if paginate.total and _counts_pages(paginate.total):
        cause = "`total` names a count of pages, so the run would end after that many records."
        remedy = "Give the count of records, or end with `stop`: `_page >= ...`."
        rules.refuse(("paginate", "total"), cause, remedy)
    at: Key = ("paginate", "start")
    if paginate.is_numbered and not re.fullmatch(r"[0-9]+", str(paginate.start)):
        cause = f"Paging by {kind} starts at a whole number, not {describe(paginate.start)}."
        rules.refuse(at, cause, "Write 0, 1 or another.")
    else:
        rules.need_literal(at, paginate.start)


def _counts_pages(total: str) -> bool:
    parts = words(printed_field(total) or "")
    return not _PAGE_COUNTS.isdisjoint({"".join(parts[-1:]), "".join(parts[-2:])})


def _check_incremental(rules: Rules, job: WebJob, incremental: Incremental) -> None:
    rules.need_procedure("incremental", "keep the state that `incremental` needs")
    if not (job.load or job.save_results) and job.instance == "procedure":
        cause = "`incremental` needs `save_results` or `load`: its cursor is saved with the rows."
        remedy = "Add `load: TABLE` or `save_results: true`."
        rules.refuse("incremental", cause, remedy, ["load", "save_results"])
    if not (job.records or job.read):
        remedy = 'Say which they are, as in `records: "{{ _response.data }}"`.'
        rules.refuse("incremental", "`incremental` needs `records`.", remedy, ["records"])
    rules.need_literal(("incremental", "initial"), incremental.initial)
    known = {name.lower() for name in job.variables}
    if known and incremental.per is None:
        request = job.model_dump(include={"auth", "headers", "params"})
        for name in sorted(known & credential_variables(request, list(job.variables)))[:1]:
            cause = (
                f"`{name}` is a credential, and a call fails if a new one may be another account's."
            )
            remedy = "Set `incremental.per`. List it there only if each is another account's."
            rules.warn("incremental", cause, remedy, ["variables"])
    for index, name in enumerate(incremental.per or []):
        if name.lower() not in known:
            cause = f"`incremental.per` names {describe(name)}, which is not a variable."
            remedy = suggest(name, job.variables, "Declare it under `variables`.")
            rules.refuse(("incremental", "per", index), cause, remedy, ["variables"])


def _check_cursor(rules: Rules, incremental: Incremental) -> None:
    if bool(incremental.cursor) == bool(incremental.token):
        remedy = 'Give one, as in `cursor: "{{ _record.updated_at }}"`.'
        rules.refuse("incremental", "`incremental` takes either `cursor` or `token`.", remedy)
        return
    if incremental.token:
        for key in filter(lambda key: getattr(incremental, key), ("key", "lookback", "window")):
            cause = f"`incremental.{key}` goes with a `cursor`, and this job has a `token`."
            rules.refuse(("incremental", key), cause, "Remove it.")
        return
    if not isinstance(incremental.lookback, str) and incremental.lookback < 0:
        cause = "`incremental.lookback` is negative, which would skip records."
        rules.refuse(("incremental", "lookback"), cause, "Make it at least 0.")
    at, window, initial = ("incremental", "window"), incremental.window, incremental.initial
    if window is None:
        return
    if not isinstance(window, str) and window <= 0:
        rules.refuse(at, "`incremental.window` must be more than 0.", "Write it like `30 days`.")
        return
    try:
        cursor_format = format_of(initial, sets_zone=True)
        start = cursor_format.read(initial)
        unit = window_unit(cursor_format, start)
    except (JobError, ValueError):
        cause = "`incremental.window` needs an `initial` that is a time, to start from."
        rules.refuse(at, cause, "Write it like 2024-01-01T00:00:00Z, or as an epoch time.")
        return
    # No format is coarser than a day, and a huge window would leave the calendar.
    length = min(span_in_units(window, unit), Decimal(86_400 * unit))
    end = cursor_format.write(Decimal(start) + length)
    if cursor_format.read(end) == start:
        cause = f"`incremental.window` is shorter than a time like {describe(initial)} can show."
        rules.refuse(at, cause, "Widen it, or write `initial` like 2024-01-01T00:00:00Z.")


def _check_counted_records(rules: Rules, job: WebJob, paginate: Paginate) -> None:
    if not paginate.is_numbered:
        return
    remedy = 'Give every record, and choose with `filter`, as in `filter: "{{ _record.open }}"`.'
    cause = f"leaves records out, but paging by {paginate.type} counts them to find the last page."
    libraries = rules.catalog.libraries
    macros = {name: libraries[name].source or "" for name in job.macros if name in libraries}
    if job.records and drops_items(job.records, macros):
        rules.refuse("records", f"`records` {cause}", remedy)
    elif job.records and job.replace_response and drops_items(job.posthook or "", macros):
        rules.warn("posthook", f"`posthook` may be one that {cause}", remedy)


def _check_checkpoints(rules: Rules, job: WebJob) -> None:
    for key in [key for key in ("checkpoint", "max_seconds") if getattr(job, key)]:
        if not (job.load or job.save_results or job.for_each):
            cause = f"`{key}` commits rows as they come, but this job saves none."
            rules.refuse(key, cause, "Add `load` or `save_results`.", ["load", "save_results"])
        elif job.load and job.load.mode == "replace":
            cause = f"`{key}` would show readers a part of the rows that `mode: replace` loads."
            rules.refuse(key, cause, "Remove it, or use `merge`.")
        elif not (job.paginate or job.for_each or (job.incremental and job.incremental.window)):
            when = "on one request, without `paginate` or `incremental.window`"
            rules.needless([key], when, ["paginate", "incremental"])
    if job.max_seconds and job.checkpoint is False:
        cause = "`max_seconds` stops at a checkpoint, and `checkpoint: false` allows none."
        rules.refuse("max_seconds", cause, "Remove one of them.")
