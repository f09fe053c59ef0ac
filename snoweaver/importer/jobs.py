"""Converts a web job."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from snoweaver.importer.dialect import translate
from snoweaver.importer.endpoints import computed_origin, split_endpoint
from snoweaver.importer.escaping import JSON, URL, XML, Escaping, prints_plain_text
from snoweaver.importer.export import ExportedFile
from snoweaver.importer.shared_code import MacroLibrary
from snoweaver.importer.variables import convert_variables
from snoweaver.project.sql_names import refuse_job_name, usable_name
from snoweaver.project.yaml.scalars import read_unquoted
from snoweaver.project.yaml.writer import dump_yaml
from snoweaver.runtime.templates import BUILTIN_NAMES, analyse
from snoweaver.runtime.templates.usage import usage_of

_KEYS = {
    "type": ("job_type",),
    "endpoint": (),
    "request_type": (),
    "headers": (),
    "payload": (),
    "payload_format": (),
    "response_format": (),
    "response_status_code_range": ("status_code_range",),
    "external_integration": (),
    "secrets": (),
    "variables": ("job_variables",),
    "functions": ("job_functions",),
    "macro_libs": ("job_macro_libs",),
    "prehook": (),
    "posthook": (),
    "prehook_enable": ("enable_prehook",),
    "posthook_enable": ("enable_posthook",),
    "posthook_return_output": ("return_posthook_output",),
    "file_name": (),
    "file_ops_overwrite": (),
    "file_ops_pack_unpack": (),
    "file_ops_parallel": (),
    "store_response": (),
}
# Our keys in the order that a file shows them, each with the export's key that it comes from.
ORIGIN_OF = {
    "type": "type",
    "instance": "type",
    "variables": "variables",
    "macros": "macro_libs",
    "functions": "functions",
    "secrets": "secrets",
    "integration": "external_integration",
    "hosts": "endpoint",
    "prehook": "prehook",
    "method": "request_type",
    "endpoint": "endpoint",
    "auth": "endpoint",
    "params": "endpoint",
    "headers": "headers",
    "payload_format": "payload_format",
    "payload": "payload",
    "response_format": "response_format",
    "accept_status": "response_status_code_range",
    "filepath": "file_name",
    "overwrite": "file_ops_overwrite",
    "auto_compress": "file_ops_pack_unpack",
    "auto_decompress": "file_ops_pack_unpack",
    "threads": "file_ops_parallel",
    "posthook": "posthook",
    "replace_response": "posthook_return_output",
    "save_results": "store_response",
}
_DEFAULTS = {
    "instance": "procedure",
    "method": "GET",
    "payload_format": "json",
    "response_format": "json",
    "accept_status": ["200-299"],
    "threads": "4",
}
_TEMPLATES = ("endpoint", "headers", "payload", "filepath")
_INSTANCES = {word: word for word in ("procedure", "function", "table_function")}
_METHODS = {word.lower(): word for word in ("GET", "POST", "PUT", "PATCH", "DELETE")}
_FORMATS = {word: word for word in ("json", "text", "file")}
_CONTENT_TYPE = re.compile(r'"content-type"\s*:\s*"[^";]*(json|xml)', re.I)
_REDIRECTS = range(301, 309)


class ImportedJob:
    """`settings` has our keys, with each secret still under the export's name."""

    def __init__(
        self,
        entry: ExportedFile,
        libraries: Mapping[str, MacroLibrary],
        functions: Mapping[str, str],
    ) -> None:
        """`libraries` and the sources of `functions` are the project's and the export's."""
        self.keys = keys = entry.keys(_KEYS)
        self._comments: list[str] = []
        keys.require("type", "endpoint", "request_type")
        self.settings: dict[str, Any] = {
            "type": "web",
            "instance": keys.choice("type", _INSTANCES, "procedure"),
            "variables": convert_variables(keys),
            "macros": _matching(keys.words("macro_libs"), libraries),
            "secrets": self._secrets(),
            "integration": keys.text("external_integration").strip(),
            "method": keys.choice("request_type", _METHODS),
            "payload_format": keys.choice("payload_format", _FORMATS, "json"),
            "response_format": keys.choice("response_format", _FORMATS, "json"),
            "accept_status": self._statuses(),
            "save_results": keys.flag("store_response"),
        }
        listed = [libraries[name] for name in self.settings["macros"] if name in libraries]
        self._analyses = [library.analysis for library in listed]
        self._macros = {name: macro for each in listed for name, macro in each.macros.items()}
        self._functions = self._list_functions(listed, functions)
        self._prehook_names = self._convert_templates()
        self._convert_file_keys()
        templates = [self.settings[key] for key in (*_TEMPLATES, "prehook", "posthook")]
        self.usage = usage_of(templates, self._analyses)
        self._convert_hooks()
        self._convert_request()
        self._convert_instance()
        self.name = self._usable_name(entry.name)

    @property
    def text(self) -> str:
        given = ((key, self.settings.get(key)) for key in ORIGIN_OF)
        chosen = {key: value for key, value in given if value and value != _DEFAULTS.get(key)}
        return dump_yaml(chosen) + "".join(f"# {line}".rstrip() + "\n" for line in self._comments)

    def _secrets(self) -> dict[str, str]:
        secrets: dict[str, str] = {}
        for keys in self.keys.items("secrets", {"alias": (), "secret": ()}):
            keys.require("alias", "secret")
            alias, name = keys.text("alias").strip(), keys.text("secret").strip()
            if alias and name and secrets.setdefault(alias, name) != name:
                keys.refuse("alias", f"The alias `{alias}` stands for two secrets.")
        return secrets

    def _statuses(self) -> list[str]:
        key = "response_status_code_range"
        if not (bounds := self.keys.words(key)):
            return []
        if len(bounds) != 2 or not all(re.fullmatch("[1-5][0-9]{2}", each) for each in bounds):
            self.keys.refuse(key, "This must be the lowest and the highest accepted status.")
            return []
        if int(bounds[0]) < _REDIRECTS.stop and int(bounds[1]) >= _REDIRECTS.start:
            cause = "This range accepts redirects, so they are returned and not followed."
            self.keys.note(key, cause, "To follow them, leave 301-308 out of `accept_status`.")
        return ["-".join(bounds)]

    def _list_functions(
        self, libraries: Iterable[MacroLibrary], known: Mapping[str, str]
    ) -> dict[str, str]:
        """Gives their sources. Our libraries list no functions, so the job lists theirs too."""
        needed = [name for library in libraries for name in library.functions]
        self.settings["functions"] = listed = []
        for name in _matching(self.keys.words("functions") + needed, known):
            if name in BUILTIN_NAMES and name not in known:
                cause = f"The export has no `{name}`, so the built-in is used."
                self.keys.note("functions", cause)
            else:
                listed.append(name)
        return {name: known[name] for name in listed if name in known}

    def _convert_templates(self) -> set[str]:
        """Gives the names that the pre-hook sets."""
        callables = {*self._macros, *self._functions}
        self.settings["prehook"] = self._hook("prehook", callables)
        prehook_names = analyse(self.settings["prehook"]).sets
        self.settings["posthook"] = self._hook("posthook", callables | prehook_names)
        for key in _TEMPLATES:
            text = self.keys.text(ORIGIN_OF[key]) if self.keys.has(ORIGIN_OF[key]) else ""
            defined = callables if key == "endpoint" else callables | prehook_names
            self.settings[key] = translate(text, defined)
        return prehook_names

    def _hook(self, key: str, defined: Collection[str]) -> str:
        text, is_enabled = translate(self.keys.text(key), defined), self.keys.flag(f"{key}_enable")
        if text.strip() and not is_enabled:
            self._comments += dump_yaml({key: text}).splitlines()
            self.keys.note(key, f"`{key}` is switched off, and is kept as a comment.")
        return text if is_enabled and text.strip() else ""

    def _convert_file_keys(self) -> None:
        keys, settings = self.keys, self.settings
        sends, stores = (settings[key] == "file" for key in ("payload_format", "response_format"))
        packs = keys.flag("file_ops_pack_unpack")
        settings["overwrite"] = keys.flag("file_ops_overwrite") and stores
        settings["auto_compress"], settings["auto_decompress"] = packs and stores, packs and sends
        if sends or stores:
            settings["threads"] = read_unquoted(keys.text("file_ops_parallel").strip())
        elif settings["filepath"]:
            settings["filepath"] = ""
            keys.note(
                "file_name", "`file_name` is dropped, as the job neither sends nor stores a file."
            )
        if sends and settings["payload"]:
            settings["payload"] = ""
            keys.note("payload", "`payload` is dropped, as the job sends a file.")

    def _convert_hooks(self) -> None:
        settings = self.settings
        if "_prehook" in self.usage.names and not settings["prehook"]:
            settings["prehook"] = "{# Leaves _prehook empty. #}"
            self.keys.note("prehook", "`_prehook` is used without a pre-hook, and is empty text.")
        replaces = self.keys.flag("posthook_return_output") and bool(settings["posthook"])
        settings["replace_response"] = replaces

    def _convert_request(self) -> None:
        settings = self.settings
        examples = {name: each.get("test_value") for name, each in settings["variables"].items()}
        escaping = Escaping(
            examples, self._functions, self._macros, settings["prehook"], self.keys.note
        )
        barred = {"_secrets", "_prehook", *self._prehook_names}
        settings |= split_endpoint(
            settings["endpoint"].strip(),
            lambda part: bool(usage_of(part, self._analyses).names & barred),
        )
        places = {"endpoint": URL, "headers": JSON, "payload": JSON}
        if settings["payload_format"] == "text":
            declared = _CONTENT_TYPE.search(settings["headers"])
            places["payload"] = {"json": JSON, "xml": XML}[declared[1].lower()] if declared else ""
        if settings["replace_response"] and settings["response_format"] == "json":
            if prints_plain_text(settings["posthook"]):
                settings["posthook"] = (
                    f"{{% filter tojson %}}{settings['posthook']}{{% endfilter %}}"
                )
                self.keys.note(
                    "posthook", "The post-hook prints text, so it returns a JSON string."
                )
            else:
                places["posthook"] = JSON
        for key, place in places.items():
            if place:
                settings[key] = escaping.mark_raw(key, settings[key], place)
        if not settings["integration"] and (
            origin := computed_origin(settings["endpoint"], examples)
        ):
            settings["hosts"] = [origin]
            cause = f"An argument could decide the host, so the job is limited to {origin}."
            self.keys.note("endpoint", cause, "Add any others to `hosts`.")

    def _convert_instance(self) -> None:
        settings = self.settings
        if (instance := settings["instance"]) == "procedure":
            return
        if settings["filepath"] or "call_proc" in self.usage.names:
            settings["instance"] = "procedure"
            what = "use the stage" if settings["filepath"] else "use `call_proc`"
            cause = f"This {instance} is now a procedure, as only procedures can {what}."
            self.keys.note("type", cause, "Run it with CALL.")
        elif settings["save_results"]:
            settings["save_results"] = False
            cause = f"`store_response` is dropped, as a {instance} cannot write to a table."
            self.keys.note("store_response", cause, "Insert its rows with SQL.")

    def _usable_name(self, name: str) -> str:
        for usable in (name, usable_name(name, "job"), usable_name(f"{name}_job", "job")):
            if not refuse_job_name(usable, self.settings["instance"]):
                break
        if usable != name:
            self.keys.note("", f"The job is now `{usable}`, as Snowflake would refuse its name.")
        return usable


def _matching(names: Iterable[str], known: Collection[str]) -> list[str]:
    """Each name once, in the letter case of its file."""
    spelt = {name.lower(): name for name in known}
    return list(dict.fromkeys(spelt.get(name.lower(), name) for name in names))
