"""What all requests of a job share, whichever run, unit of work or thread sends them."""

from ..definition import Definition
from ..errors import step
from ..ports import Ports
from ..run import Run
from ..secrets.masking import Masker
from ..templates import Names, Templates
from .auth import SCHEMES
from .auth.base import AuthContext, Login, Scheme
from .http.client import Client
from .http.rate_limiter import RateLimiter
from .http.retry import RetryPolicy
from .http.transport import Transport


class Connection:
    """The sockets, the login and the rate limit. A handler process has one."""

    def __init__(
        self, definition: Definition, templates: Templates, masker: Masker, ports: Ports
    ) -> None:
        job = definition["job"]
        assert job["type"] == "web"
        transport = ports.http(
            Transport(job["concurrency"], job["max_response_mb"], definition["ca_bundle"])
        )
        retry = job["retry"]
        self.client = Client(
            definition,
            transport,
            RetryPolicy(retry),
            ports.rate_limiter(RateLimiter(job["rate_limit"])),
        )
        # Asking for a token twice is harmless.
        token_retry = RetryPolicy(retry | {"unsafe": True})
        token_client = Client(definition, transport, token_retry, RateLimiter(None))
        context = AuthContext(definition, templates, token_client, masker)
        auth = job["auth"]
        self.auth = SCHEMES[auth["type"]](auth, context) if auth else Scheme({}, context)

    def log_in(self, run: Run, names: Names) -> Login:
        with step("auth"):
            return self.auth.login(run, {**names, "_secrets": run.secrets})
