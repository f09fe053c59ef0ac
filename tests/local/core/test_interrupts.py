"""Ctrl-C at the moments when the engine hands a query to another thread."""

import threading

import pytest


def test_ctrl_c_as_a_querys_thread_starts_leaves_no_query_running(db, monkeypatch):
    db("CREATE TABLE t (n INT)")
    held = []

    def interrupted_start(thread):
        held.append(thread)
        raise KeyboardInterrupt

    connection = db.session._context().connection
    with db.session._context().engine.hold():
        insert = f'INSERT INTO "SNOWEAVER".{db.session.get_current_schema()}."T" VALUES (1)'
        with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
            patched.setattr(threading.Thread, "start", interrupted_start)
            connection.run_long(insert)
        # The thread gets its first turn only after the interrupt was handled.
        [thread] = held
        thread.start()
        thread.join()
        assert db("SELECT n FROM t") == []
        connection.run_long(insert)
    assert db("SELECT n FROM t") == [(1,)]
