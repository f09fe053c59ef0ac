"""The program that runs a bundle's file. It imports nothing of Snoweaver, to start quickly."""

import json
import os
import runpy
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from multiprocessing.connection import Client
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

_EXIT_FILE = "exit_value"


class NotebookExit(BaseException):
    """Ends a notebook early, and successfully."""


class ReturnValueError(Exception):
    pass


def _refuse(owner: str, name: str) -> NoReturn:
    raise AttributeError(
        f"The local engine does not support {owner}.{name} in a Code Bundle. Use session.sql()."
    )


class BundleSession:
    """The part of Snowpark's session that plain SQL can serve."""

    def __init__(self, address: str, key: str) -> None:
        self._address = address
        self._key = bytes.fromhex(key)

    def sql(self, query: str, params: Sequence[Any] | None = None) -> "BundleDataFrame":
        return BundleDataFrame(self, query, list(params or ()))

    def table(self, name: str) -> "BundleDataFrame":
        return self.sql("SELECT * FROM IDENTIFIER(?)", [name])

    def call(self, sproc_name: str, *args: Any) -> Any:
        return self.sql(f"CALL {sproc_name}({', '.join('?' * len(args))})", args).collect()[0][0]

    def close(self) -> None:
        """The session ends with the run."""

    def __getattr__(self, name: str) -> Any:
        verb, _, kind = name.upper().rpartition("_")
        if kind in ("DATABASE", "SCHEMA", "ROLE", "WAREHOUSE"):
            if verb == "USE":
                return lambda value: self._use(kind, value)
            if verb == "GET_CURRENT":
                return lambda: self._current(kind)
        return _refuse("Session", name)

    def _use(self, kind: str, name: str) -> None:
        self.sql(f"USE {kind} {name}").collect()

    def _current(self, kind: str) -> str | None:
        name = self.sql(f"SELECT CURRENT_{kind}()").collect()[0][0]
        return None if name is None else '"' + name.replace('"', '""') + '"'

    def _execute(self, query: str, params: list[Any]) -> tuple[list[str], list[tuple[Any, ...]]]:
        from snowflake.snowpark.exceptions import SnowparkSQLException

        with Client(self._address, authkey=self._key) as engine:
            engine.send((query, params))
            answer = engine.recv()
        if "error" in answer:
            raise SnowparkSQLException(answer["error"])
        return answer["columns"], answer["rows"]


class BundleDataFrame:
    def __init__(self, session: BundleSession, query: str, params: list[Any]) -> None:
        self._run = partial(session._execute, query, params)

    def collect(self) -> list[Any]:
        from snowflake.snowpark import Row

        columns, rows = self._run()
        row_type = Row(*columns)
        return [row_type(*row) for row in rows]

    def to_local_iterator(self) -> Iterator[Any]:
        return iter(self.collect())

    def first(self) -> Any:
        return next(self.to_local_iterator(), None)

    def count(self) -> int:
        return len(self._run()[1])

    def to_pandas(self) -> Any:
        import pandas

        columns, rows = self._run()
        return pandas.DataFrame(rows, columns=columns)

    def show(self, n: int = 10) -> None:
        print(self.to_pandas().head(n).to_string(index=False))

    def __getattr__(self, name: str) -> NoReturn:
        _refuse("DataFrame", name)


class _SnowparkFinder:
    """Makes the session the active one if, and when, Snowpark is imported: that takes seconds."""

    def __init__(self, session: BundleSession) -> None:
        self._session = session

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "snowflake.snowpark" else None
        if spec:
            loader: Any = spec.loader
            load = loader.exec_module
            loader.exec_module = lambda module: self._adapt(module, load(module))
        return spec

    def _adapt(self, snowpark: ModuleType, _: None) -> None:
        context: Any = sys.modules["snowflake.snowpark.context"]
        context.get_active_session = lambda: self._session
        snowpark.Session.get_active_session = staticmethod(lambda: self._session)
        # It would otherwise sign in to the account of the user's default connection.
        snowpark.Session.SessionBuilder.getOrCreate = lambda builder: self._session


def prepare(job_file: str) -> dict[str, Any]:
    """Sets up this interpreter, or a notebook's kernel, for the bundle's code."""
    job: dict[str, Any] = json.loads(Path(job_file).read_text())
    sys.meta_path.insert(0, _SnowparkFinder(BundleSession(job["address"], job["key"])))
    sys.argv = [job["path"], *job["arguments"]]
    sys.path[:0] = [str(Path(job["path"]).absolute().parent), str(Path.cwd())]
    return job


def prepare_kernel(job_file: str) -> SimpleNamespace:
    """Gives what a notebook's cells know as `notebook`."""

    def exit_with(value: Any = None) -> NoReturn:
        Path(job_file).with_name(_EXIT_FILE).write_text(json.dumps(_return_value(value)))
        raise NotebookExit

    prepare(job_file)
    return SimpleNamespace(exit=exit_with)


def _run_script(job_file: str) -> str | None:
    job = prepare(job_file)
    if not job["function"]:
        names = runpy.run_path(job["path"], run_name="__main__")
        if job["is_ml_job"] and "__return__" in names:
            print(f"__return__ = {names['__return__']!r}")
        return None
    names = runpy.run_path(job["path"], run_name=Path(job["path"]).stem)
    if job["function"] not in names:
        raise NameError(f"The file defines no function '{job['function']}'.")
    return _return_value(names[job["function"]]())


def _return_value(value: Any) -> str | None:
    try:
        return value if value is None or isinstance(value, str) else json.dumps(value)
    except (TypeError, ValueError) as error:
        raise ReturnValueError(error) from None


def _run_notebook(job_file: str, path: str) -> str | None:
    import nbformat
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager
    from nbclient import NotebookClient
    from nbclient.exceptions import CellExecutionError

    formats: Any = nbformat
    notebook = formats.reads(Path(path).read_text(encoding="utf-8-sig"), as_version=4)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            # A cell that this run does not reach must not show an earlier run's output.
            cell.outputs, cell.execution_count = [], None
    setup = f"__import__('runpy').run_path({__file__!r})['prepare_kernel']({job_file!r})"
    notebook.cells.insert(0, formats.v4.new_code_cell(f"notebook = {setup}"))
    place = Path(job_file).parent
    os.environ["IPYTHONDIR"] = str(place / "ipython")
    # With no folder to search, the kernel is this interpreter. Windows has loopback, but no IPC.
    sockets = {} if os.name == "nt" else {"transport": "ipc", "ip": str(place / "kernel")}
    kernel = AsyncKernelManager(
        kernel_name="python3",
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
        connection_file=str(place / "kernel.json"),
        **sockets,
    )
    client = NotebookClient(notebook, km=kernel, timeout=None, on_cell_executed=_print_streams)
    exit_file = place / _EXIT_FILE
    try:
        client.execute(cleanup_kc=True)
    except CellExecutionError as error:
        if error.ename != NotebookExit.__name__:
            raise _CellFailed(f"{error.ename}: {error.evalue}") from None
    finally:
        del notebook.cells[0]
        for cell in notebook.cells:
            if "outputs" in cell:
                cell.outputs = [o for o in cell.outputs if o.get("ename") != NotebookExit.__name__]
        (place / "executed.ipynb").write_text(formats.writes(notebook), "utf-8")
    value: str | None = json.loads(exit_file.read_text()) if exit_file.exists() else None
    return value


def _print_streams(cell: Any, **_: Any) -> None:
    for output in cell.outputs:
        print(output.get("text", ""), end="")


class _CellFailed(Exception):
    pass


def _end_with_engine() -> None:
    """The engine holds the other end of standard input, which closes even if it is killed."""
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        os.read(lifeline, 1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def main(job_file: str) -> None:
    _end_with_engine()
    path = json.loads(Path(job_file).read_text())["path"]
    outcome: dict[str, str | None] = {"value": None}
    try:
        if path.lower().endswith(".ipynb"):
            outcome["value"] = _run_notebook(job_file, path)
        else:
            outcome["value"] = _run_script(job_file)
    except _CellFailed as error:
        outcome = {"error": str(error)}
    except SystemExit as error:
        if error.code:
            outcome = {"error": f"SystemExit: {error.code}"}
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f" (line {frame.lineno})" for frame in frames if frame.filename == path]
        outcome = {"error": f"{type(error).__name__}: {error}{''.join(lines[-1:])}"}
    Path(job_file).with_name("outcome").write_text(json.dumps(outcome))


if __name__ == "__main__":
    main(sys.argv[1])
