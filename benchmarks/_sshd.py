"""The options and the OpenSSH server of the benchmarks that transfer files."""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.runtime.ssh.servers import SSHD, OpenSsh, key_for, private


def parse_parts(parser, *parts):
    """The options, with `parts` as the functions that the command line named, or else all."""
    named = {part.__name__: part for part in parts}
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(named)}; default: all")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(named):
        parser.error(f"there is no part {unknown.pop()}")
    options.parts = [named[name] for name in options.parts or named]
    return options


@contextmanager
def openssh():
    """A scratch folder, and a server that takes the key in the secret `key`."""
    if not SSHD:
        sys.exit("OpenSSH's sshd is not installed.")
    os.environ["SNOWEAVER_SECRET_KEY"] = private(key_for("client"))
    with tempfile.TemporaryDirectory() as name, OpenSsh(Path(name, "sshd")) as server:
        yield Path(name), server
