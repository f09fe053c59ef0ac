"""Starts every sample server on loopback, with credentials made anew."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from snoweaver.demo.api import serve_api
from snoweaver.demo.ssh_server import serve_ssh


@contextmanager
def sample_servers() -> Iterator[dict[str, str]]:
    """Gives the environment variables that point the example project at them."""
    token = secrets.token_urlsafe(24)
    with serve_api(0, token) as url, serve_ssh() as ssh_variables:
        yield {"SAMPLE_API": url, "SNOWEAVER_SECRET_API_TOKEN": token, **ssh_variables}
