import logging
import random
import threading
import time

import pytest

from tests.runtime.web.lab import TOKEN

RECORDS = 'records: "{{ _response.data }}"'
AT = 'params: {at: "{{ _page }}", limit: 1000}'
TOTAL = 'total: "{{ _response.total }}"'
CURSOR = 'paginate: {type: cursor, next: "{{ _response.next }}"}'
UNTIL_DONE = (
    'paginate: {type: cursor, next: "{{ _response.next }}", stop: "{{ not _response.more }}"}'
)
ITEMS = [{"id": number} for number in range(95)]


def numbered(seen):
    start = (int(seen.query["at"]) - 1) * 10
    return {"data": ITEMS[start : start + 10], "total": len(ITEMS)}


def asked(server):
    return [seen.query.get("at") for seen in server.seen]


def test_numbered_pages_end_at_an_empty_one_not_a_short_one(lab, api):
    api.answer = numbered
    assert lab.job(RECORDS, AT, "paginate: {type: page}").call() == ITEMS
    assert asked(api) == [str(page) for page in range(1, 12)]


def test_with_a_total_pages_load_side_by_side_and_are_saved_in_order(lab, api):
    together = threading.Barrier(4, timeout=20)

    def answer(seen):
        if int(seen.query["at"]) in range(2, 6):
            time.sleep(together.wait() * 0.02)
        return numbered(seen)

    api.answer = answer
    lab.job(
        RECORDS, AT, f"paginate: {{type: page, {TOTAL}}}", "save_results: true", "concurrency: 4"
    )
    summary = lab.call()
    assert (summary["rows"], summary["pages"], len(api.seen)) == (95, 10, 10)
    assert lab.saved() == ITEMS


def test_a_slow_page_limits_how_far_ahead_the_rest_are_loaded(lab, api):
    ahead = []

    def answer(seen):
        page = int(seen.query["at"])
        if page == 2:
            time.sleep(0.4)
            ahead.append(len(api.seen))
        return {"data": [page], "total": 60}

    api.answer = answer
    lab.job(RECORDS, AT, f"paginate: {{type: page, {TOTAL}}}", "concurrency: 3")
    assert lab.call() == list(range(1, 61))
    assert ahead[0] <= 7


@pytest.mark.parametrize("total", ["", TOTAL], ids=["alone", "side by side"])
@pytest.mark.parametrize("sizes", [[10], [20, 7], [3, 10, 1, 25]], ids=str)
def test_offsets_advance_by_what_arrived(lab, api, total, sizes):
    def answer(seen):
        start = int(seen.query["at"])
        size = random.Random(start).choice(sizes)
        return {"data": ITEMS[start : start + size], "total": str(len(ITEMS))}

    api.answer = answer
    assert lab.job(RECORDS, AT, f"paginate: {{type: offset, {total}}}").call() == ITEMS


def test_a_total_that_grows_is_followed(lab, api):
    api.answer = lambda seen: numbered(seen) | ({"total": 25} if seen.query["at"] == "1" else {})
    assert lab.job(RECORDS, AT, f"paginate: {{type: page, {TOTAL}}}").call() == ITEMS


@pytest.mark.parametrize("end", [(200, {"data": [], "total": 0}), (204, b"")], ids=["empty", "204"])
def test_pages_that_end_short_of_the_total_fail(lab, api, end):
    api.answer = lambda seen: numbered(seen) if int(seen.query["at"]) < 4 else end
    lab.job(RECORDS, AT, f"paginate: {{type: page, {TOTAL}}}", "save_results: true")
    assert "the pages ended at 30 of 95 records" in lab.error()
    assert lab.saved() == []


def test_a_later_start_is_no_shortfall(lab, api):
    api.answer = numbered
    assert lab.job(RECORDS, AT, f"paginate: {{type: page, start: 3, {TOTAL}}}").call() == ITEMS[20:]


def test_a_total_that_the_pages_pass_does_not_end_them(lab, api):
    api.answer = lambda seen: numbered(seen) | {"total": 25}
    assert lab.job(RECORDS, AT, f"paginate: {{type: page, {TOTAL}}}").call() == ITEMS


@pytest.mark.parametrize(
    "total", ["_response.meta.totalPages", "_headers['X-Total-Pages'] | int", "_response.last_page"]
)
def test_check_refuses_a_total_named_for_pages(lab, total):
    job = f"type: web\nendpoint: https://a.example\n{AT}\n{RECORDS}\npaginate:\n  type: page\n"
    file = lab.project.job("by_pages", job + f'  total: "{{{{ {total} }}}}"')
    checked = lab.cli("check")
    file.unlink()
    assert (checked.code, "names a count of pages" in checked.err) == (2, True)


def test_a_count_of_pages_is_not_taken_for_a_total(lab, api):
    api.answer = lambda seen: numbered(seen) | {"total": 3}
    error = lab.job(RECORDS, AT, f"paginate: {{type: page, {TOTAL}}}").error()
    assert "must count the records of all pages" in error


def test_an_empty_page_is_passed_when_stop_says_there_is_more(lab, api):
    gap = {"data": [], "more": 1}
    api.replies({"data": [1], "more": 1}, gap, gap, {"data": [2], "more": 0})
    lab.job(RECORDS, AT, 'paginate: {type: page, start: 0, stop: "{{ not _response.more }}"}')
    assert (lab.call(), asked(api)) == ([1, 2], ["0", "1", "2", "3"])
    api.replies(gap)
    assert "`stop` says that there are more pages" in lab.error()
    assert lab.job(RECORDS, AT, 'paginate: {type: page, stop: "{{ _page >= 50 }}"}').call() == []


def test_a_server_that_ignores_the_page_number_is_noticed(lab, api):
    api.answer = lambda seen: {"data": ITEMS[:10], "request": len(api.seen)}
    assert (
        "page 2 repeats the one before it" in lab.job(RECORDS, AT, "paginate: {type: page}").error()
    )


@pytest.mark.parametrize("last", [{}, {"next": None}, {"next": ""}], ids=str)
def test_a_cursor_ends_when_it_is_missing_null_or_empty(lab, api, last):
    api.replies({"data": [1], "next": "a&b"}, {"data": [], "next": 0}, {"data": None, **last})
    assert (lab.job(RECORDS, AT, CURSOR).call(), asked(api)) == ([1], [None, "a&b", "0"])


def test_stop_ends_paging_although_the_last_page_has_a_cursor(lab, api):
    api.replies({"data": [1], "next": "a", "more": True}, {"data": [2], "next": "b", "more": False})
    lab.job(RECORDS, UNTIL_DONE, "method: POST", 'payload: {after: "{{ _page }}"}')
    assert lab.call() == [1, 2]
    assert [seen.json for seen in api.seen] == [{"after": None}, {"after": "a"}]


@pytest.mark.parametrize(
    ("keys", "replies", "cause"),
    [
        (CURSOR, [{"data": [1], "next": c} for c in "aba"], "repeated the cursor a"),
        (UNTIL_DONE, [{"data": [1], "more": True}], "`stop` says that there are more pages"),
        (CURSOR, [{"data": [1], "next": "a"}, {"rows": []}], "records: there is no key 'data'"),
        (CURSOR, [{"data": {"id": 1}}], "must give a list, but gave an object with the keys id"),
        (CURSOR, [{"data": [1], "next": "a"}, (500, {})], "returned 500"),
        (
            CURSOR + '\nfail_when: "{{ _response.data == [2] }}"',
            [{"data": [1], "next": "a"}, {"data": [2]}],
            "fail_when",
        ),
        (
            "paginate: {type: page, max_pages: 2}",
            [{"data": [1]}, {"data": [2]}, {"data": [3]}],
            "reached the limit of 2 pages",
        ),
        (
            f"paginate: {{type: page, {TOTAL}}}",
            [{"data": [1], "total": 9}, {"data": [2]}, (500, {})],
            "returned 500",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and ":" not in value else "",
)
def test_a_fault_on_any_page_fails_the_run_and_saves_nothing(lab, api, keys, replies, cause):
    api.replies(*replies)
    assert cause in lab.job(RECORDS, AT, keys, "save_results: true").error()
    assert lab.saved() == []


def test_next_urls_are_resolved_against_their_page_and_keep_only_a_secret_param(lab, api):
    api.replies(
        {"data": [1], "next": "/v2/items?page=2"},
        {"data": [2], "next": "more?page=3&key=theirs"},
        {"data": [3]},
    )
    lab.job(
        RECORDS,
        CURSOR.replace("cursor", "next_url"),
        """
        secrets: {key: token}
        params: {q: all, key: "{{ _secrets.key }}"}
    """,
    )
    assert lab.call() == [1, 2, 3]
    assert [(seen.path, seen.query) for seen in api.seen[1:]] == [
        ("/v2/items", {"page": "2", "key": TOKEN}),
        ("/v2/more", {"page": "3", "key": "theirs"}),
    ]


def test_link_headers_lead_a_table_function_from_page_to_page(lab, api):
    links = '</first>; rel="prev"; title="a, <b>", </items?ids=1,2;x>; REL="last next"'
    api.replies((200, [1, 2], {"Link": links}), (200, [3], {"Link": "</items>; rel=prev"}))
    lab.job(
        "instance: table_function", 'records: "{{ _response }}"', "paginate: {type: link_header}"
    )
    assert [row["OUTPUT"] for row in lab.rows("SELECT * FROM TABLE($job())")] == [1, 2, 3]
    assert api.seen[1].target == "/items?ids=1,2;x"


def test_a_link_back_to_the_same_page_fails(lab, api):
    api.replies((200, [1], {"Link": "</items>; rel=next"}))
    assert "repeated the link" in lab.job("paginate: {type: link_header}").error()


def test_without_records_each_page_is_a_value(lab, api):
    api.replies({"n": 1, "next": "a"}, {"n": 2})
    assert lab.job(AT, CURSOR).call() == [{"n": 1, "next": "a"}, {"n": 2}]
    api.replies([1, 2], [3], [])
    assert lab.job(AT, "paginate: {type: page}").call() == [[1, 2], [3]]


def test_the_posthook_reshapes_each_page_before_records(lab, api):
    api.replies({"rows": [{"id": 1}], "next": "a"}, {"rows": [{"id": 2}]})
    hook = """posthook: '{"data": {{ _response.rows | map(attribute="id") | list }}}'"""
    assert lab.job(RECORDS, AT, CURSOR, hook, "replace_response: true").call() == [1, 2]


@pytest.mark.parametrize("end", [(204, b""), (404, b"none")], ids=["204", "accepted 404"])
def test_a_status_can_end_the_pages(lab, api, end):
    api.replies({"data": [1]}, end)
    assert lab.job(RECORDS, AT, "paginate: {type: page}", "accept_status: [2xx, 404]").call() == [1]


def test_progress_counts_pages_and_records(lab, api, caplog):
    api.answer = numbered
    caplog.set_level(logging.INFO, "snoweaver")
    lab.job(RECORDS, AT, "paginate: {type: page}").call()
    assert "page 3, 30 records" in caplog.text


@pytest.mark.parametrize(
    ("loop", "code"),
    [
        ("{% if r.open %} {{ kept.append(r) or '' }} {% endif %}", 2),
        ("{% if r.open %}{% continue %}{% endif %}{{ kept.append(r) or '' }}", 2),
        ("{{ kept.append(r) or '' }}{% if not loop.last %} {% endif %}", 0),
    ],
)
def test_check_finds_a_macro_that_leaves_records_out(lab, loop, code):
    body = f"{{% set kept = [] %}}{{% for r in all %}} {loop} {{% endfor %}}{{{{ kept | tojson }}}}"
    file = lab.project.write("macros/pick.j2", f"{{% macro pick(all) %}}{body}{{% endmacro %}}")
    records = 'records: "{{ json_loads(pick(_response.data)) }}"'
    checked = lab.job(records, AT, "paginate: {type: page}\nmacros: [pick]").cli("check")
    file.unlink()
    assert (checked.code, "choose with `filter`" in checked.err) == (code, code == 2), checked.err


WHOLE_REPLY = 'records: "{{ _response }}"'


@pytest.mark.parametrize(
    ("keys", "full", "empty"),
    [
        ([WHOLE_REPLY, AT, "paginate: {type: page}"], [{"id": 1}], []),
        ([WHOLE_REPLY, AT, 'paginate: {type: offset, start: "0"}'], [{"id": 1}], b"null"),
        ([WHOLE_REPLY, "paginate: {type: link_header}"], [{"id": 1}], []),
        (["read: csv", AT, "paginate: {type: page}"], b"id\n1\n", b"id\n"),
        ([WHOLE_REPLY], [{"id": 1}], []),
        (["method: GET"], {"id": 1}, b"null"),
    ],
    ids=["page", "offset", "link", "csv", "one reply", "one record"],
)
def test_only_a_reply_that_says_there_are_no_records_empties_a_table(lab, api, keys, full, empty):
    def call(first, attempt=lab.call):
        # Later pages have no body, which is how some lists end.
        is_first = {None, "0" if "offset" in keys[-1] else "1"}
        api.answer = lambda seen: first if seen.query.get("at") in is_first else (200, b"")
        return attempt(), len(lab.rows("SELECT * FROM replaced"))

    lab.job(*keys, "load: {table: replaced, mode: replace}")
    for no_records in (200, empty), (204, b""):
        assert call((200, full))[1] == 1
        for no_body in (200, b""), (200, b"\xef\xbb\xbf\r\n"), (202, b""):
            error, rows = call(no_body, lab.error)
            assert ("with an empty body" in error, rows) == (True, 1)
        assert call(no_records)[1] == 0


@pytest.mark.parametrize(
    "paginate",
    [
        "{type: link_header}",
        """{type: cursor, next: "{{ _headers.get('Link') }}"}""",
        """{type: page, steady: true, stop: "{{ 'Link' not in _headers }}"}""",
    ],
    ids=["link", "cursor", "stop"],
)
def test_a_promised_page_with_no_body_never_passes_in_silence(lab, api, caplog, paginate):
    def serve(second):
        api.replies((200, [{"id": 1}], {"Link": "<?after=a>; rel=next"}), second)

    keys = WHOLE_REPLY, f"paginate: {paginate}", "" if "link_header" in paginate else AT
    lab.job(*keys, "load: {table: promised, mode: replace}")
    for second, count in ((204, b""), 1), ((200, []), 1), ((200, [{"id": 2}]), 2):
        serve(second)
        assert lab.call()["rows"] == count
    serve((200, b""))
    assert "with an empty body" in lab.error()
    assert len(lab.rows("SELECT * FROM promised")) == 2
    caplog.clear()
    serve((200, b""))
    assert lab.job(*keys).call() == [{"id": 1}]
    assert "records may be missing" in caplog.text


@pytest.mark.parametrize(
    "paginate",
    [
        """{type: cursor, next: "{{ _response[-1].id }}"}""",
        """{type: page, steady: true, stop: "{{ not _response }}"}""",
        """{type: page, steady: true, stop: "{{ _response | length < 1 }}"}""",
    ],
    ids=["last id", "empty page", "short page"],
)
def test_a_bare_list_promises_no_further_page(lab, api, paginate):
    lab.job("read: jsonl", AT, f"paginate: {paginate}", "load: {table: bare, mode: replace}")
    api.replies((200, b'{"id": 1}\n'), (200, b'{"id": 2}\n'), (200, b""))
    assert lab.call()["rows"] == 2


def test_an_empty_body_does_not_take_the_place_of_an_earlier_pass(lab, api):
    api.replies([{"id": 1}], [], (200, b""))
    lab.job(WHOLE_REPLY, AT, "paginate: {type: page}", "load: {table: twice, mode: replace}")
    assert "with an empty body" in lab.error()


def test_an_empty_body_is_an_empty_page_where_no_row_is_at_stake(lab, api):
    api.replies((200, b""))
    assert (
        lab.job(WHOLE_REPLY, AT, "paginate: {type: page}", "save_results: true").call()["rows"] == 0
    )


@pytest.mark.parametrize(
    ("keys", "cursors"),
    [
        ('for_each: {query: "SELECT 1 AS k", key: k}\nheaders: {k: "{{ _row.k }}"}', "abc"),
        ("checkpoint: 30", "aaa"),
    ],
    ids=["a row", "a scroll token"],
)
def test_max_pages_promises_no_next_run_where_no_position_is_kept(lab, api, keys, cursors):
    api.replies(*({"data": [{"id": n}], "next": cursor} for n, cursor in enumerate(cursors)))
    lab.job(RECORDS, AT, CURSOR[:-1] + ", max_pages: 2}", "save_results: true", keys)
    assert "before the last page. Raise `max_pages`." in lab.error()
