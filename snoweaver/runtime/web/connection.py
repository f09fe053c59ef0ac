"""What all requests of a job share, whichever run, unit of work or thread sends them."""

from ..definition import Definition
from ..errors import step
from ..ports import Ports
from ..run import Run
from ..secrets.masking import Masker
from ..settings import WebSettings
from ..templates import Names, Templates
from .auth import SCHEMES
from .auth.base import AuthContext, Login, Scheme
from .http.client import Client
from .http.rate_limiter import RateLimiter
from .http.transport import Transport


class Connection:
    """The sockets, the login and the rate limit. A handler process has one."""

    def __init__(
        self,
        definition: Definition,
        job: WebSettings,
        templates: Templates,
        masker: Masker,
        ports: Ports,
    ) -> None:
        transport = ports.http(
            Transport(job["concurrency"], job["max_response_mb"], definition["ca_bundle"])
        )
        limiter = ports.rate_limiter(RateLimiter(job["rate_limit"]))
        self.client = Client(definition, job, transport, limiter)
        # Asking for a token twice is harmless.
        repeating = job | {"retry": job["retry"] | {"unsafe": True}}
        token_client = Client(definition, repeating, transport, RateLimiter(None))
        context = AuthContext(definition, templates, token_client, masker)
        auth = job["auth"]
        self.auth = SCHEMES[auth["type"]](auth, context) if auth else Scheme({}, context)

    def log_in(self, run: Run, names: Names) -> Login:
        with step("auth"):
            return self.auth.login(run, {**names, "_secrets": run.secrets})
