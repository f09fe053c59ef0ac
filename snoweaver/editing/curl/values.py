"""Writes a command's text as templates: credentials become secrets, and all else stays as it is."""

import re

from snoweaver.editing.curl.credentials import (
    credentials_in,
    is_credential,
    is_placeholder,
    may_be_credential,
    secret_path_start,
)
from snoweaver.editing.curl.words import SHELL_VARIABLE
from snoweaver.editing.drafts import Draft, NewSecret
from snoweaver.project.sql_names import numbered_names, usable_name

# A shorter credential could turn up in other text by chance.
_MIN_REPEATED = 8


class TemplateWriter:
    """`known` holds the credentials that an earlier pass found, with their names."""

    def __init__(self, draft: Draft, known: dict[str, str]) -> None:
        self.draft, self._known = draft, known
        self.found: dict[str, str] = {}
        self.aliases: dict[str, str] = {}
        self.variables: dict[str, dict[str, str]] = {}
        self._alias_of: dict[tuple[str, ...], str] = {}

    def named(self, name: str, value: str, *, in_body: bool = False, parent: str = "") -> str:
        if is_credential(name, value, in_body=in_body, parent=parent):
            return self.secret(name, value)
        return self.text(value)

    def header(self, name: str, value: str) -> str:
        scheme = re.fullmatch(r"([A-Za-z][A-Za-z0-9-]{0,19}) +(\S.*)", value)
        if name.lower().endswith("authorization") and scheme:
            return f"{scheme[1]} {self.secret('token', scheme[2])}"
        if may_be_credential(name, value):
            return self.secret(name, value)
        return self.named(name, value)

    def webhook(self, url: str) -> tuple[str, str] | None:
        """The endpoint and the secret path of a URL that is a credential itself."""
        if not (start := secret_path_start(url)):
            return None
        # Telegram's method follows the token.
        secret, *rest = url[start:].partition("/") if "telegram" in url[:start] else [url[start:]]
        hidden = self.secret("webhook", secret) + self.plain("".join(rest))
        return self.plain(url[: start - 1]), hidden

    def text(self, text: str, *, is_body: bool = False) -> str:
        """With `is_body`, a secret is written back as it stood, since it is escaped already."""
        pieces, position = [], 0
        for start, end, name in self.spans(text):
            if start >= position:
                pieces.append(self.plain(text[position:start]))
                pieces.append(self.secret(name, text[start:end], " | raw" * is_body))
                position = end
        return "".join([*pieces, self.plain(text[position:])])

    def spans(self, text: str) -> list[tuple[int, int, str]]:
        """Where the credentials are, from left to right. Some may overlap."""
        spans = list(credentials_in(text))
        for value, name in self._known.items():
            if len(value) >= _MIN_REPEATED:
                spans += [(*found.span(), name) for found in re.finditer(re.escape(value), text)]
        for found in SHELL_VARIABLE.finditer(text):
            if is_credential(found[1], found[0], in_body=True):
                spans.append((*found.span(), found[1]))
        return sorted(spans, key=lambda span: (span[0], -span[1]))

    def plain(self, text: str) -> str:
        """Text without credentials. Each shell variable becomes a variable of the job."""
        pieces = SHELL_VARIABLE.split(text)
        for index, piece in enumerate(pieces):
            if index % 2:
                self.variables[piece.lower()] = {"type": "text", "test_value": piece}
            pieces[index] = f"{{{{ _vars.{piece.lower()} }}}}" if index % 2 else literal(piece)
        return "".join(pieces)

    def secret(self, label: str, value: str, filters: str = "") -> str:
        if is_placeholder(value):
            value = f"\0{label}\0"
        elif variable := SHELL_VARIABLE.fullmatch(value):
            label = variable[1]
        elif "\0" in value:
            pieces = filter(None, re.split(r"(\0\w+\0)", value))
            return "".join(self.secret(label, piece, filters) for piece in pieces)
        self.found.setdefault(value, label)
        return f"{{{{ _secrets.{self._alias(label, 'generic_string', value)}{filters} }}}}"

    def login(self, username: str, password: str | None) -> dict[str, str]:
        """Basic authentication. A password of None is one that curl would ask for."""
        if password is None or is_placeholder(password):
            password = "\0PASSWORD\0"
        if is_placeholder(username):
            username = "\0USERNAME\0"
        # User names are not masked, so an API key that stands as one needs a secret of its own.
        if len(password) <= 1 or ":" in password or (len(username) >= 20 and "@" not in username):
            return {
                "type": "basic",
                "username": username and self.secret("username", username),
                "password": password and self.secret("password", password),
            }
        self.found.setdefault(password, "password")
        alias = self._alias("login", "password", username, password)
        parts = {part: f"{{{{ _secrets.{alias}.{part} }}}}" for part in ("username", "password")}
        return {"type": "basic", **parts}

    def _alias(self, label: str, kind: str, *values: str) -> str:
        if values not in self._alias_of:
            words = re.sub(r"^[Xx]-|(?<=[a-z])(?=[A-Z])", "_", label)
            names = numbered_names(usable_name(words[-40:], "secret"))
            alias = self._alias_of[values] = next(n for n in names if n not in self.aliases)
            self.aliases[alias] = self._project_secret(alias, kind, values)
        return self._alias_of[values]

    def _project_secret(self, alias: str, kind: str, values: tuple[str, ...]) -> str:
        """A secret that has this value already, or else a new one whose variables are free."""
        project = self.draft.project
        for name, declared in project.secrets.items():
            if declared.type == kind and project.secret_value(name) in (values, *values):
                return name
        secret = NewSecret(kind, tuple(None if "\0" in value else value for value in values))
        taken = {*project.environment}
        taken.update(*map(project.secret_variables, project.secrets))
        taken.update(*(new.variables(name) for name, new in self.draft.secrets.items()))
        declared_names = {name.lower() for name in [*project.secrets, *self.draft.secrets]}
        name = next(
            name
            for name in numbered_names(f"{self.draft.name.lower()}_{alias}")
            if name not in declared_names and taken.isdisjoint(secret.variables(name))
        )
        self.draft.secrets[name] = secret
        return name


def literal(text: str) -> str:
    """A template that renders as this text."""
    # Jinja reads every line end as \n, and a last `{` would join a tag that follows it.
    pieces = re.split(r"(\r|(?<=\{%)(?=[-+\s]*endraw))", text)
    for index, piece in enumerate(pieces):
        if piece == "\r":
            pieces[index] = '{{ "\\r" | raw }}'
        elif re.search(r"\{[{%#]|\{\Z", piece):
            pieces[index] = f"{{% raw %}}{piece}{{% endraw %}}"
    return "".join(pieces)
