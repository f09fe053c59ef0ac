"""What each kind of reply makes of a row, and what the next run then does."""

import pytest

from snoweaver.errors import UsageError


def hanging_up(request):
    request.connection.shutdown(2)
    return 200, {}


@pytest.mark.parametrize(
    ("job", "safe", "in_doubt"),
    [
        ("post", [(400, {}), (503, {})], [(500, {}), (504, {}), (200, b"<html>"), hanging_up]),
        ("refusing", [(200, {"refused": True})], []),
        ("put", [(500, {})], []),
        ("unsafe", [(500, {})], []),
    ],
)
def test_only_a_row_that_is_safe_to_repeat_is_sent_again(lab, job, safe, in_doubt):
    replies = dict(enumerate(safe + in_doubt, 1))
    failed, unknown = list(replies)[: len(safe)], list(replies)[len(safe) :]

    def answer(request):
        reply = replies[request.data["id"]]
        return reply(request) if callable(reply) else reply

    lab.people(len(replies))
    lab.answer = answer
    counts = f"{len(failed)} failed" + f", {len(unknown)} unknown" * bool(unknown)
    assert f"{counts}." in lab.fails(job)
    assert lab.statuses() == dict.fromkeys(failed, "failed") | dict.fromkeys(unknown, "unknown")
    assert lab.sent_ids() == list(replies)
    lab.answer = lambda request: (200, {"refused": False})
    if unknown:
        lab.sql(f"UPDATE people SET name = 'Bo' WHERE id >= {unknown[0]}")
        assert "sent again only with `--retry`" in lab.fails(job)
        assert lab.sent_ids() == failed
        assert lab.workspace.rows(job).retry() == len(unknown)
    lab.call(job)
    assert lab.statuses() == dict.fromkeys(replies, "done")
    assert lab.sent_ids() == (unknown or failed)


def test_a_row_that_has_left_the_table_fails_no_run(lab):
    lab.people(1)
    lab.answer = lambda request: (500, {})
    lab.fails("post")
    lab.sql("DELETE FROM people")
    assert lab.call("post")["each"]["unknown"] == 0


def test_a_reset_of_state_does_not_pretend_to_forget_rows(lab):
    lab.people(1)
    lab.call("post")
    assert not lab.workspace.state.show().rows
    with pytest.raises(UsageError, match="rows post --status done --retry"):
        lab.workspace.state.reset("post")


def test_a_spent_quota_stops_the_run_and_leaves_the_rest_due(lab):
    lab.people(20)
    lab.answer = lambda request: (200, {}) if request.data["id"] < 5 else (403, {"quota": 0})
    error = lab.fails("in_turn")
    assert "3 failed in a row (`max_failures`)" in error
    assert "quota" in error
    assert lab.sent_ids() == list(range(1, 8))
    assert lab.statuses() == dict.fromkeys((1, 2, 3, 4), "done") | dict.fromkeys(
        (5, 6, 7), "failed"
    )


def test_rows_that_always_fail_do_not_keep_the_others_from_their_turn(lab):
    lab.people(5)
    lab.answer = lambda request: (400, {}) if request.data["id"] < 4 else (200, {})
    lab.fails("in_turn")
    lab.fails("in_turn")
    assert [key for key, status in sorted(lab.statuses().items()) if status == "done"] == [4, 5]


def test_a_refused_login_is_not_tried_for_each_row(lab):
    lab.people(20)
    lab.answer = lambda request: (401, {"error": "invalid_client"})
    assert "could not sign in" in lab.fails("oauth")
    assert [path for path, _, _ in lab.requests] == ["/token"]
    lab.answer = lambda request: (200, {"access_token": "t"})
    assert lab.call("oauth")["each"]["done"] == 20


def test_rows_share_a_login_that_a_job_gives_and_renew_it_once(lab):
    lab.people(20)
    tokens = []

    def answer(request):
        if request.path == "/sign-in":
            tokens.append(f"session-token-{len(tokens)}")
            return 200, tokens[-1].encode()
        has_expired = request.data["id"] > 5 and request.headers["Authorization"].endswith("0")
        return (401, {}) if has_expired else (200, request.headers["Authorization"])

    lab.answer = answer
    assert lab.call("bearer")["each"]["done"] == 20
    assert len(tokens) == 2
    assert lab.sql("SELECT DISTINCT output FROM job_rows") == [("Bearer ***",)]


def test_a_row_with_a_login_of_its_own_fails_alone(lab):
    lab.people(3)
    lab.answer = lambda r: (401, {}) if b"client_id=1" in r.body else (200, {"access_token": "t"})
    lab.fails("tenants")
    assert lab.statuses() == {1: "failed", 2: "done", 3: "done"}


def test_each_row_of_a_batch_gets_its_own_verdict(lab):
    lab.people(4)
    verdicts = {2: {"ok": False, "why": "no email"}}
    lab.answer = lambda r: (200, [verdicts.get(row["id"], {"ok": True}) for row in r.data])
    assert lab.call("batched")["each"] == {"done": 3, "failed": 0, "rejected": 1, "unknown": 0}
    assert [[row["id"] for row in batch] for batch in lab.sent()] == [[1, 2, 3], [4]]
    assert lab.sql("SELECT status, error, output FROM job_rows WHERE key = '2'") == [
        ("rejected", "no email", verdicts[2])
    ]
    lab.call("batched")
    assert not lab.requests
    lab.sql("UPDATE people SET name = 'Bo' WHERE id = 2")
    lab.call("batched")
    assert lab.sent() == [[{"id": 2, "name": "Bo"}]]


def test_verdicts_that_do_not_fit_the_batch_mark_nothing_as_done(lab):
    ok = {"ok": True}
    replies = [[ok] * 2, [ok] * 4, ok, [ok, {}, {}]]
    lab.people(12)
    lab.answer = lambda request: (200, replies[request.data[0]["id"] // 3])
    assert "outcome." in lab.fails("batched")
    found = lab.sql("SELECT status, LEFT(error, 8) FROM job_rows")
    assert found == [("unknown", "outcome.")] * 12


def test_the_idempotency_key_belongs_to_a_change(lab):
    def key(status):
        lab.answer = lambda request: (status, {})
        (lab.call if status == 200 else lab.fails)("unsafe")
        return lab.requests.pop()[1]["Idempotency-Key"]

    lab.people(1)
    first = key(500)
    assert key(200) == first
    lab.sql("UPDATE people SET name = 'Bo'")
    second = key(200)
    lab.sql("UPDATE people SET name = 'Ana'")
    assert len({first, second, key(200)}) == 3


def test_a_failed_batch_goes_again_as_it_was(lab):
    lab.people(2)
    lab.answer = lambda request: (429, {}, {"Retry-After": "0"})
    lab.fails("batched")
    key = lab.requests[0][1]["Idempotency-Key"]
    lab.requests.clear()
    lab.sql("INSERT INTO people VALUES (0, 'Cy')")
    lab.answer = lambda request: (200, [{"ok": True}] * len(request.data))
    lab.call("batched")
    keys = {len(body): headers["Idempotency-Key"] for _, headers, body in lab.requests}
    assert keys[2] == key != keys[1]


def test_a_run_that_saves_nothing_keeps_no_row_as_rejected(lab):
    lab.people(3)
    replies = {"1": (200, {"ok": True}), "2": (200, {"ok": False}), "3": (404, {})}
    lab.answer = lambda request: replies[request.path[-1]]
    assert "Nothing was saved" in lab.fails("all_or_nothing")
    assert lab.statuses() == {3: "failed"}
    replies["3"] = replies["1"]
    lab.call("all_or_nothing")
    assert lab.statuses() == {1: "done", 2: "rejected", 3: "done"}
    assert lab.sql("SELECT COUNT(*) FROM results") == [(3,)]
