"""What every auth type provides. The base classes serve a job that has no `auth`."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, NamedTuple

from ...definition import Definition
from ...errors import JobError
from ...run import Run
from ...secrets.masking import Masker
from ...templates import Names, OutputContext, Templates
from ..http.client import Client
from ..http.messages import Request
from ..http.urls import Url

# How many sets of credentials a handler process keeps a token or a signer for.
MAX_LOGINS = 1024


class AuthContext(NamedTuple):
    definition: Definition
    templates: Templates
    # For token requests, which do not count against the API's rate.
    token_client: Client
    # The handler process's own, because a fetched token outlives the run that fetched it.
    masker: Masker


class StaleLogin(JobError):
    """A prefetched page was refused. The run's own thread must sign in and send it again."""


class Login:
    """A job's `auth`, rendered for one unit of work."""

    def names(self, *, offline: bool) -> dict[str, Any]:
        """What it adds for the request's templates."""
        return {}

    def complete(self, url: Url) -> Url:
        """The URL, with any credential that belongs in it."""
        return url

    def sign(self, request: Request) -> Request:
        """The request with the credentials for a try that starts now."""
        return request

    def preview(self, request: Request) -> Request:
        """As `sign`, but masked and with nothing fetched."""
        return request

    def renew(self, refused: Request) -> bool:
        """Note that the server refused a signed request, and say whether to try it again."""
        return False


class Scheme:
    """An auth type, compiled once for a handler process and shared by its threads."""

    # The settings that are templates of text.
    text_keys: ClassVar[tuple[str, ...]] = ()
    # True if rendering the templates is all that signing in takes: no token is fetched.
    is_rendered: ClassVar[bool] = False

    def __init__(self, settings: Mapping[str, Any], context: AuthContext) -> None:
        self._context = context
        self._texts = {
            key: context.templates.text(settings[key], f"auth.{key}", OutputContext.REQUEST)
            for key in self.text_keys
        }

    def login(self, run: Run, names: Names) -> Login:
        return Login()

    def during(self, run: Run) -> AbstractContextManager[None]:
        """Surrounds all of a run's requests."""
        return nullcontext()

    def _required(self, key: str, names: Names) -> str:
        # A secret that was read from a file often ends with a line break.
        if text := self._texts[key](names).strip():
            return text
        raise JobError("is empty.", f"auth.{key}")
