"""A rotating login's row in STATE, which all jobs that have its secret share.

The row is named and encrypted by keys that are derived from the secret's own refresh token. So
reading STATE reveals nothing, and a new secret has a new row. A run that is about to spend the
refresh token first writes a lease into the row, and the others wait until that ends.
"""

from base64 import urlsafe_b64encode
from typing import Any

from ...errors import JobError
from ...run import Run
from ...state import State
from ...values import dumps, loads

# Stands in STATE's JOB column. No job can have this name.
OWNER = "(logins)"


class TokenStore:
    def __init__(self, run: Run, secret: str) -> None:
        from cryptography.fernet import Fernet
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF

        derived = HKDF(SHA256(), 48, None, b"snoweaver login 1").derive(secret.encode())
        self._cipher = Fernet(urlsafe_b64encode(derived[:32]))
        self._key = derived[32:].hex()
        self._state = State(run.database, run.definition, OWNER)
        self._run = run
        self._value: dict[str, Any] = {}

    def read(self) -> dict[str, Any]:
        """The saved tokens. Each write succeeds only if the row is still as this found it."""
        from cryptography.fernet import InvalidToken

        self._value = self._state.load(self._key) or {}
        if not self._value.get("tokens"):
            return {}
        try:
            return dict(loads(self._cipher.decrypt(self._value["tokens"])))
        except InvalidToken:
            raise JobError(
                "the saved login in STATE is damaged. Push a new refresh token to start afresh."
            ) from None

    @property
    def is_leased(self) -> bool:
        """True for an expired lease too, which shows that its run was stopped while renewing."""
        return "leased_until" in self._value

    def lease_left(self) -> float:
        return float(self._value.get("leased_until", 0)) - self._run.clock.now().timestamp()

    def lease(self, seconds: float) -> bool:
        until = round(self._run.clock.now().timestamp() + seconds)
        return self._write({"tokens": self._value.get("tokens"), "leased_until": until})

    def release(self) -> bool:
        return self._write({"tokens": self._value.get("tokens")})

    def save(self, tokens: dict[str, Any]) -> bool:
        """Write the tokens, and end the lease."""
        return self._write({"tokens": self._cipher.encrypt(dumps(tokens).encode()).decode()})

    def _write(self, value: dict[str, Any]) -> bool:
        if written := self._state.replace(self._key, value):
            self._value = value
        return written
