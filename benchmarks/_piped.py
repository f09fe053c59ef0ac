"""Runs a handler as Snowflake does: in a process of its own, apart from the database."""

import io
import sys
from itertools import islice
from types import SimpleNamespace

from _api import TOKEN
from _measure import PROCESSES

CHUNK_ROWS = 2000


class Row(tuple):
    def __new__(cls, named):
        row = super().__new__(cls, named.values())
        row.as_dict = named.copy
        return row

    def __getitem__(self, key):
        return self.as_dict()[key] if isinstance(key, str) else super().__getitem__(key)


class PipedSession:
    def __init__(self, pipe):
        self.statements, self._pipe, self.file = 0, pipe, self

    def ask(self, *request, content=b""):
        self._pipe.send(request)
        self._pipe.send_bytes(content)
        answer, error = self._pipe.recv()
        if error:
            raise error
        return answer

    def sql(self, statement, params=None):
        self.statements += 1
        return PipedQuery(self, statement, params)

    def put_stream(self, content, location, **options):
        # A view, since a copy would count as the handler's memory.
        self.ask("put", location, options, content=content.getbuffer())


class PipedQuery:
    def __init__(self, session, *query):
        self._ask, self._query = session.ask, query

    def collect(self):
        return list(map(Row, self._ask("collect", *self._query)))

    def to_local_iterator(self):
        self._ask("open", *self._query)
        while rows := self._ask("next"):
            yield from rows

    @property
    def schema(self):
        fields = [
            SimpleNamespace(name=name, datatype=type(kind, (), {})())
            for name, kind in self._ask("describe", *self._query)
        ]
        return SimpleNamespace(fields=fields)


def run_apart(workspace, job, work):
    """Gives what `work(new_handler, new_session)` returns there, and each statement's verb."""
    from snoweaver.compiler.routines.definitions import define
    from snoweaver.local.errors import EngineError

    ours, theirs = PROCESSES.Pipe()
    session, verbs = workspace.ready(), []
    PROCESSES.Process(target=_work, args=(define(workspace.project, job), work, theirs)).start()
    theirs.close()
    while True:
        request, content, answer, failure = ours.recv(), ours.recv_bytes(), None, None
        try:
            match request:
                case "collect", statement, params:
                    verbs.append(statement.split()[0])
                    answer = [row.as_dict() for row in session.sql(statement, params).collect()]
                case "describe", *query:
                    schema = session.sql(*query).schema
                    answer = [(field.name, type(field.datatype).__name__) for field in schema]
                case "open", *query:
                    rows = session.sql(*query).to_local_iterator()
                case ["next"]:
                    answer = list(map(tuple, islice(rows, CHUNK_ROWS)))
                case "put", location, options:
                    session.file.put_stream(io.BytesIO(content), location, **options)
                case "end", returned:
                    ours.send((None, None))
                    return returned, verbs
        except EngineError as error:
            # Unpickling the engine's own class would load the engine into the handler's memory.
            failure = RuntimeError(str(error))
            failure.sql_error_code = error.sql_error_code
        ours.send((answer, failure))


def _work(definition, work, pipe):
    from snoweaver.runtime.handlers import Handler

    sys.modules["_snowflake"] = SimpleNamespace(get_generic_secret_string=lambda _: TOKEN)
    PipedSession(pipe).ask("end", work(lambda: Handler(definition), lambda: PipedSession(pipe)))
