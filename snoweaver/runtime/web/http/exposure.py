"""Tells the masker of cookies and signatures.

Each request may have new ones, and a long run cannot remember them all. So after a run's first
requests, the masker learns only those that an error or a reply could show.
"""

import re

from ...secrets.masking import Masker
from .messages import Reply, Request

# A shorter credential, or a cookie such as `lang=en`, would mask innocent text.
MIN_CREDENTIAL_LENGTH = 8
# A run's lasting cookies and tokens are among those of its first requests.
REMEMBERED_REQUESTS = 20

_LETTERS = re.compile(r"[A-Za-z0-9]+")


def mask_credential(credential: str, masker: Masker) -> None:
    """A credential may come from a pre-hook or an argument, unknown to the masker so far."""
    if len(credential) >= MIN_CREDENTIAL_LENGTH and masker.mask_output(credential) == credential:
        masker.add(credential)


def mask_signatures(request: Request, masker: Masker) -> None:
    for signature in request.signatures:
        mask_credential(signature, masker)


def mask_cookies(reply: Reply, masker: Masker) -> None:
    """Mask cookies in logs but not in output, where an id from a cookie may be real data."""
    for value in _cookie_values(reply):
        masker.add(value, in_output=False)


def mask_echoes(request: Request, reply: Reply, masker: Masker) -> None:
    """Mask the request's signatures and the reply's cookies, if the reply repeats them."""
    if any(_is_repeated(signature, reply) for signature in request.signatures):
        mask_signatures(request, masker)
    if any(_is_repeated(value, reply) for value in _cookie_values(reply)):
        mask_cookies(reply, masker)


def _cookie_values(reply: Reply) -> list[str]:
    values = (cookie.partition(";")[0].partition("=")[2].strip('" ') for cookie in reply.cookies)
    return [value for value in values if len(value) >= MIN_CREDENTIAL_LENGTH]


def _is_repeated(credential: str, reply: Reply) -> bool:
    # No escaping changes letters and digits.
    letters = max(_LETTERS.findall(credential), key=len, default="")
    return (
        reply.request.download is not None
        or letters.encode() in reply.content
        or any(letters in value for name, value in reply.headers.items() if name != "set-cookie")
    )
