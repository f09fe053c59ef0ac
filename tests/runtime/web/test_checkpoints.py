"""Long loads: commits along the way, and the runs that carry on from them."""

import json

import pytest

from snoweaver.errors import ProjectError
from tests.runtime.web.lab import TOKEN

RECORDS = 'records: "{{ _response.data }}"'
AT = 'params: {at: "{{ _page }}"}'
SAVES = "save_results: true\ncheckpoint: 30"
# Over before the first page is, so each run reads just one.
ONE_PAGE = "max_seconds: 0.000001"
STYLES = {
    "page": f"{AT}\npaginate: {{type: page, steady: true}}",
    "offset": f'{AT}\npaginate: {{type: offset, total: "{{{{ _response.total }}}}", steady: true}}',
    "cursor": f'{AT}\npaginate: {{type: cursor, next: "{{{{ _response.next }}}}"}}',
    "next_url": 'paginate: {type: next_url, next: "{{ _response.link }}"}',
    "link_header": "paginate: {type: link_header}",
}


def serve(api, style, fails_at=None, status=500, count=7):
    """Two records a page. The list holds the offsets that were asked for."""
    asked = []

    def answer(seen):
        at = int(seen.query.get("at", 0))
        start = 2 * (at - 1) if style == "page" else at
        asked.append(start)
        if start == fails_at and (status == 500 or asked.count(start) == 1):
            return status, {}
        more = start + 2 < count
        link = f"{api.url}/items?at={start + 2}" if more else None
        data = [{"id": number} for number in range(count)[start : start + 2]]
        body = {"data": data, "total": count, "next": more and start + 2, "link": link}
        return 200, body, {"Link": f'<{link}>; rel="next"'} if more else {}

    api.answer = answer
    return asked


def saved_ids(lab):
    return [record["id"] for record in lab.saved()]


@pytest.mark.parametrize("style", STYLES)
def test_a_failed_run_keeps_its_pages_and_the_next_carries_on(lab, api, style, caplog):
    caplog.set_level("INFO", "snoweaver")
    serve(api, style, fails_at=4)
    assert "500" in lab.job(RECORDS, STYLES[style], SAVES, "concurrency: 1").error()
    assert (saved_ids(lab), lab.cursors()) == ([0, 1, 2, 3], {"position": "after page 2"})
    asked = serve(api, style)
    assert lab.call()["complete"] is True
    assert (asked[0], saved_ids(lab), lab.cursors()) == (4, [*range(7)], {})
    assert "resuming after page 2" in caplog.text


def test_save_results_alone_is_all_or_nothing(lab, api):
    serve(api, "cursor", fails_at=4)
    lab.job(RECORDS, STYLES["cursor"], "save_results: true").error()
    assert (lab.saved(), lab.cursors()) == ([], {})


def test_max_seconds_succeeds_and_leaves_the_rest(lab, api):
    asked = serve(api, "link_header")
    lab.job(RECORDS, STYLES["link_header"], "load: {table: by_steps, key: id}", ONE_PAGE)
    assert [lab.call()["complete"] for _ in range(4)] == [False, False, False, True]
    assert asked == [0, 2, 4, 6]
    assert [row["ID"] for row in lab.rows("SELECT id FROM by_steps ORDER BY 1")] == [*range(7)]


def test_a_refused_position_means_a_new_pass_that_doubles_nothing(lab, api):
    asked = serve(api, "cursor", fails_at=2, status=410)
    lab.job(RECORDS, STYLES["cursor"], "save_results: true", ONE_PAGE)
    assert [lab.call()["rows"] for _ in range(4)] == [2, 2, 2, 1]
    assert (asked, saved_ids(lab)) == ([0, 2, 0, 2, 4, 6], [*range(7)])


def test_a_changed_request_means_a_new_pass_that_doubles_nothing(lab, api):
    serve(api, "cursor", fails_at=4)
    lab.job(RECORDS, STYLES["cursor"], SAVES, "variables: {view: {type: text}}").error(view="a")
    file = lab.project.root / f"jobs/{lab.name}.yml"
    file.write_text(file.read_text().replace("/items", "/v2/items"))
    lab.workspace.reload()
    asked = serve(api, "cursor")
    lab.call(view="a")
    assert (asked[0], saved_ids(lab)) == (0, [*range(7)])


def test_a_saved_link_holds_no_secret(lab, api):
    def answer(seen):
        link = None if "at" in seen.query else f"{api.url}{seen.target}&at=x"
        return {"data": [{"id": len(api.seen)}], "link": link}

    api.answer = answer
    secret = 'secrets: {token: token}\nparams: {k: "{{ _secrets.token }}"}'
    lab.job(RECORDS, STYLES["next_url"], secret, "save_results: true", ONE_PAGE).call()
    state = json.dumps(lab.rows("SELECT VALUE FROM STATE WHERE JOB = '$job'"))
    assert "at=x" in state
    assert "0123456789" not in state
    assert lab.call()["complete"]
    assert api.seen[-1].query == {"at": "x", "k": TOKEN}


def test_max_pages_advises_a_checkpoint_and_then_loses_nothing(lab, api):
    newest_first = [{"id": number, "at": number} for number in range(7, 0, -1)]

    def answer(seen):
        listed = [record for record in newest_first if record["at"] >= int(seen.query["since"])]
        start = int(seen.query.get("at", 0))
        return {"data": listed[start : start + 2], "next": start + 2 < len(listed) and start + 2}

    api.answer = answer
    job = """
        params: {at: "{{ _page }}", since: "{{ _since }}"}
        paginate: {type: cursor, next: "{{ _response.next }}", max_pages: 2}
        incremental: {cursor: "{{ _record.at }}", initial: 0}
    """
    advice = lab.job(RECORDS, job, "save_results: true").error()
    assert "set `checkpoint`" in advice
    assert "stop" not in advice
    assert "The next run carries on" in lab.job(RECORDS, job, SAVES).error()
    assert lab.cursors() == {"cursor": None}
    lab.call()
    assert (lab.saved(), lab.cursors()) == (newest_first, {"cursor": 7})


def test_a_scroll_is_never_resumed_since_its_server_keeps_the_place(lab, api):
    pages = [{"data": [{"id": number}], "next": "same"} for number in range(3)]
    api.replies(*pages[:2], (500, {}))
    lab.job(RECORDS, STYLES["cursor"], SAVES).error()
    api.reset()
    api.replies(*pages, {"data": [], "next": "same"})
    lab.call()
    assert ("at" in api.seen[0].query, saved_ids(lab)) == (False, [0, 1, 2])


def test_a_sync_token_is_the_next_since_once_its_list_is_read(lab, api):
    job = 'params: {at: "{{ _page }}", sync: "{{ _since }}"}\nload: {table: synced, key: id}'
    paging = 'paginate: {type: cursor, next: "{{ _response.next }}"}'
    lab.job(RECORDS, job, paging, 'incremental: {token: "{{ _response.sync }}"}')
    first = {"data": [{"id": 1, "v": 1}], "next": "b", "sync": "early"}
    api.replies(first, {"data": [], "next": "c"}, (500, {}))
    lab.error()
    assert lab.cursors() == {"cursor": None}
    api.replies({"data": [{"id": 2, "v": 1}], "sync": "s1"}, {"data": [{"id": 1, "v": 2}]})
    lab.call()
    assert "incremental.token: is missing from the last reply" in lab.error()
    api.replies({"data": [{"id": 1, "v": 2}], "sync": "s2"})
    lab.call()
    assert [seen.query.get("sync") for seen in api.seen] == [None] * 4 + ["s1"] * 2
    assert lab.cursors() == {"cursor": "s2"}
    assert [row["V"] for row in lab.rows("SELECT v FROM synced ORDER BY id")] == [2, 1]


LOADS = "load: {table: t, key: id}"
PAGED = f"{RECORDS}\n{STYLES['page']}"
SINCE = 'params: {a: "{{ _since }}"}'
BOTH = 'params: {a: "{{ _since }}", b: "{{ _until }}"}'
CURSOR = f'{RECORDS}\n{LOADS}\nincremental:\n  cursor: "{{{{ _record.at }}}}"'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{PAGED}\ncheckpoint: 1 minute", "this job saves none"),
        (f"{PAGED}\n{LOADS}\ncheckpoint: soon", "is not a duration"),
        (f"{PAGED}\n{LOADS}\ncheckpoint: false\nmax_seconds: 60", "allows none"),
        (f"{PAGED}\nload: {{table: t, mode: replace}}\nmax_seconds: 60", "a part of the rows"),
        ('filter: "{{ _record.open }}"', "`filter` needs `records`"),
        (
            f"{STYLES['page']}\nrecords: \"{{{{ _response.data | selectattr('open') | list }}}}\"",
            "choose with `filter`",
        ),
        (f"{RECORDS}\n{LOADS}\n{SINCE}\nincremental: {{initial: 1}}", "either `cursor` or `token`"),
        (f"{BOTH}\n{CURSOR}", "has no `incremental.window`"),
        (f"{SINCE}\n{CURSOR}\n  initial: 2024-01-01\n  window: 1 day", "`_since` and `_until`"),
        (f"{BOTH}\n{CURSOR}\n  window: 1 day", "needs an `initial` that is a time"),
        (f"{BOTH}\n{CURSOR}\n  initial: 2024-01-01\n  window: 0", "more than 0"),
        (f"{BOTH}\n{CURSOR}\n  initial: 2024-01-01\n  window: 1 hour", "is shorter than a time"),
    ],
)
def test_check_refuses_keys_that_cannot_work(lab, text, cause):
    with pytest.raises(ProjectError) as refusal:
        lab.job(text).preview()
    assert cause in str(refusal.value)


@pytest.mark.parametrize(("account", "offsets"), [("same", [0, 0, 2]), ("other", [0, 0, 2, 4, 0])])
def test_a_new_token_resumes_only_the_same_accounts_list(lab, api, account, offsets):
    def answer(seen):
        at, owner = int(seen.query.get("at", 0)), seen.headers["Authorization"][:4]
        return {"data": [{"id": at, "owner": owner}], "next": at + 2 if at < 4 else None}

    api.answer = answer
    signs = 'variables: {t: {type: text}}\nheaders: {Authorization: "{{ _vars.t }}"}'
    lab.job(RECORDS, STYLES["cursor"], SAVES, ONE_PAGE, signs)
    lab.call(t="same-first-0123456789")
    lab.call(t=f"{account}-second-0123456789")
    assert [int(seen.query.get("at", 0)) for seen in api.seen] == offsets
    assert saved_ids(lab) == [0, offsets[-1]]
    lab.call(t=f"{account}-second-0123456789")
    assert saved_ids(lab)[-1] == offsets[-1] + 2


@pytest.mark.parametrize("cursor", ["_record.at", "_record.meta.at | int"])
def test_a_later_commit_never_writes_an_older_version(lab, api, cursor):
    def page(*versions):
        data = [{"id": key, "at": at, "meta": {"at": at}} for key, at in versions]
        return {"data": data, "next": versions[0][1] if versions[0][0] == 1 else None}

    api.replies(page((1, "10"), (2, "9")), page((2, "10"), (1, "9")))
    since = 'headers: {since: "{{ _since }}"}\ncheckpoint: 0.000001'
    settings = f'incremental: {{cursor: "{{{{ {cursor} }}}}", initial: 0}}'
    table = f"versions_{len(cursor)}"
    lab.job(RECORDS, STYLES["cursor"], since, settings, f"load: {{table: {table}, key: id}}").call()
    assert lab.rows(f'SELECT "AT" FROM {table}') == [{"AT": "10"}] * 2


@pytest.mark.parametrize(
    ("table", "initial", "versions"),
    [
        ("by_time", "2026-01-01T00:00:00Z", ["2026-01-01T00:00:00.500Z", "2026-01-01T00:00:05Z"]),
        ("by_number", 0, [0.5, 5]),
    ],
)
def test_versions_may_mix_whole_and_fractional_cursors(lab, api, table, initial, versions):
    old, new = ({"at": at, "is_new": at == versions[1]} for at in versions)
    api.replies(
        {"data": [old | {"id": 1}, new | {"id": 2}], "next": "b"},
        {"data": [new | {"id": 1}, old | {"id": 2}], "next": None},
    )
    since = 'headers: {since: "{{ _since }}"}\ncheckpoint: 0.000001'
    settings = f'incremental: {{cursor: "{{{{ _record.at }}}}", initial: {initial!r}}}'
    lab.job(RECORDS, STYLES["cursor"], since, settings, f"load: {{table: {table}, key: id}}").call()
    assert lab.rows(f"SELECT is_new FROM {table}") == [{"IS_NEW": True}] * 2


def test_a_link_is_never_resumed_without_a_filter_that_equals_a_cookie(lab, api):
    def answer(seen):
        at, team = int(seen.query.get("at", 0)), "team-0123456789"
        data = [{"id": at if not at or "team" in seen.query else "another team's"}]
        link = f"{api.url}/items?team={team}&at={at + 5}" if at < 10 else None
        return 200, {"data": data, "link": link}, {"Set-Cookie": f"team={team}"}

    api.answer = answer
    lab.job(RECORDS, STYLES["next_url"], SAVES, ONE_PAGE)
    assert any(lab.call()["complete"] for _ in range(4))
    assert saved_ids(lab) == [0, 5, 10]
