"""Sets SFTP jobs beside paramiko's defaults and OpenSSH's `sftp`, all against one OpenSSH server.

    python benchmarks/sftp.py [large] [small] [memory]

It needs Linux, `sshd` and `sftp`, and about 8 GB of temporary disk space for `memory`.

Our side is a CALL of the compiled job on the local engine. Every timing, ours too, includes a new
connection and its login, and none includes starting Python or the engine. A job also copies each
file to or from the stage, which the peers have no part in and which Snowflake does in its own way.
So ours is given twice: as the whole CALL, and less the time spent in the stage's PUT and GET.
"""

import argparse
import asyncio
import base64
import filecmp
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] = "true"
sys.path.insert(0, str(Path(__file__).parent.parent))

import paramiko
from _measure import MB, PROCESSES, in_new_process, peak_megabytes, timed
from _report import Ratio, report, report_file_memory
from _sshd import openssh, parse_parts

from snoweaver.workspace import Workspace
from tests.runtime.ssh.servers import key_for, private, public
from tests.support import Scratch

SMALL_FILES, SMALL_BYTES = 500, 2000
ROUND_TRIP_SECONDS = 0.020
PEERS = {"paramiko": "paramiko", "openssh": "OpenSSH"}


class Jobs:
    """A project with a download and an upload, each of a folder."""

    def __init__(self, root):
        self.workspace = Workspace(root)
        self.stage_seconds = 0.0
        files = type(self.workspace.ready().file)
        files.put, files.get = self._timed(files.put), self._timed(files.get)

    @staticmethod
    def write(root, server):
        project = Scratch(root, "name: bench\nsecrets: {key: {type: generic_string}}")
        shared = server.settings | {
            "type": "sftp",
            "variables": {name: {"type": "text"} for name in ("port", "remote", "stage", "nonce")},
            "endpoint": "127.0.0.1",
            "port": "{{ _vars.port }}",
            "host_key": [server.settings["host_key"], "SHA256:{{ _vars.nonce }}"],
            "remote_path": "{{ _vars.remote }}",
            "filepath": "{{ _vars.stage }}",
            "match": "*",
        }
        for name in ("download", "upload"):
            project.job(name, json.dumps(shared | {"operation": name}))

    def call(self, job, port, remote, stage):
        # A job keeps its connection for the next call, unless that one has other pins.
        nonce = base64.b64encode(os.urandom(32)).decode()
        self.stage_seconds = 0.0
        arguments = {"port": str(port), "remote": str(remote), "stage": stage, "nonce": nonce}
        return self.workspace.call(job, arguments)

    def _timed(self, transfer):
        def timed(*arguments, **named):
            start = time.perf_counter()
            try:
                return transfer(*arguments, **named)
            finally:
                self.stage_seconds += time.perf_counter() - start

        return timed


class Contest:
    """Each contender copies every file of `source` into the empty folder `target`."""

    def __init__(self, scratch, server, jobs, port):
        self.scratch, self.server, self.jobs, self.port = scratch, server, jobs, port
        self.key = scratch / "key"
        self.key.touch(0o600)
        self.key.write_text(private(key_for("client")))
        self.known_hosts = scratch / "known_hosts"
        self.known_hosts.write_text(f"[127.0.0.1]:{port} {public(server.host_keys[0])}\n")

    def paramiko(self, direction, source, target):
        with paramiko.SSHClient() as client:
            client.load_host_keys(str(self.known_hosts))
            key = paramiko.PKey.from_path(self.key)
            client.connect("127.0.0.1", self.port, self.server.user, pkey=key, allow_agent=False)
            sftp = client.open_sftp()
            for name in sftp.listdir(str(source)) if direction == "get" else os.listdir(source):  # noqa: PTH208
                getattr(sftp, direction)(str(source / name), str(target / name))

    def openssh(self, direction, source, target):
        options = ["-F", "none", "-i", self.key, "-o", f"UserKnownHostsFile={self.known_hosts}"]
        subprocess.run(
            ["sftp", "-qb-", "-oIdentityAgent=none", *options, f"-P{self.port}", "127.0.0.1"],
            input=f"{direction} {source}/* {target}/".encode(),
            stdout=subprocess.DEVNULL,
            check=True,
        )

    def snoweaver(self, direction, source, target):
        if direction == "get":
            self.jobs.call("download", self.port, source, "copy")
        else:
            self.jobs.call("upload", self.port, target, source.name)

    def run(self, source, names, rounds):
        """Median seconds, by direction and contender. Every copy is compared with its source."""
        stage, target = self.jobs.workspace.stage, self.scratch / "target"
        files = sorted(source.iterdir())
        stage.put(files, f"{source.name}/")
        seconds = {"get": {}, "put": {}}
        for direction, times in list(seconds.items()) * rounds:
            for name in names:
                target.mkdir()
                os.sync()
                elapsed, _ = timed(getattr(self, name), direction, source, target)
                times.setdefault(name, []).append(elapsed)
                if name == "snoweaver":
                    times.setdefault("transfer", []).append(elapsed - self.jobs.stage_seconds)
                    if direction == "get":
                        stage.get("download/copy", target)
                        stage.rm(["download/copy"], recursive=True)
                for file in files:
                    assert filecmp.cmp(file, target / file.name, shallow=False), (name, file)
                shutil.rmtree(target)
        stage.rm([source.name], recursive=True)
        return {
            direction: {name: statistics.median(values) for name, values in times.items()}
            for direction, times in seconds.items()
        }


def fill(folder, count, size):
    folder.mkdir()
    block = os.urandom(min(size, MB))
    for number in range(count):
        with (folder / f"{number:04}.bin").open("wb") as file:
            file.writelines(block for _ in range(size // len(block)))
    return folder


def compare(title, results, targets):
    """`targets` has each peer's name, and how many times as fast a whole CALL must be."""
    rows = []
    for direction, seconds in results.items():
        ours = seconds["snoweaver"]
        times = [f"{seconds[name]:.2f} s" for name in (*targets, "snoweaver", "transfer")]
        ratios = [Ratio(seconds[peer] / ours, at_least) for peer, at_least in targets.items()]
        rows.append([direction, *times, *ratios])
    peers = [PEERS[peer] for peer in targets]
    speeds = [f"Speed against {peer}" for peer in peers]
    return report([title, *peers, "Snoweaver", "Less the stage's copy", *speeds], rows)


def large(scratch, server, jobs, rounds):
    source = fill(scratch / "large", 1, 200 * MB)
    peers = {"paramiko": 1.3, "openssh": 0.8}
    results = Contest(scratch, server, jobs, server.port).run(source, [*peers, "snoweaver"], rounds)
    shutil.rmtree(source)
    return compare("One 200 MB file", results, peers)


def small(scratch, server, jobs, rounds):
    source = fill(scratch / "small", SMALL_FILES, SMALL_BYTES)
    peers = {"paramiko": 4}
    with delayed(server.port) as port:
        results = Contest(scratch, server, jobs, port).run(source, [*peers, "snoweaver"], 1)
    return compare(f"{SMALL_FILES} small files", results, peers)


def memory(scratch, server, jobs, rounds):
    peaks = {}
    for size in (200, 2000):
        source = fill(scratch / "huge", 1, size * MB)
        root = scratch / f"project{size}"
        Jobs.write(root, server)
        calls = {"get": ("download", "copy"), "put": ("upload", "download/copy")}
        for direction, (job, stage) in calls.items():
            peaks[direction, size] = in_new_process(
                peak_memory, root, job, server.port, source, stage
            )
            assert (source / "0000.bin").stat().st_size == size * MB
            (source / "0000.bin").unlink()
        source.rmdir()
        shutil.rmtree(root)
    return report_file_memory("Over SFTP", {d: (peaks[d, 200], peaks[d, 2000]) for d in calls})


def peak_memory(root, *call):
    jobs = Jobs(root)
    with jobs.workspace:
        assert len(jobs.call(*call)) == 1
    return peak_megabytes()


@contextmanager
def delayed(port):
    """A port that leads to `port`, with half the round trip's delay each way."""
    ours, theirs = PROCESSES.Pipe()
    proxy = PROCESSES.Process(target=run_proxy, args=(port, theirs), daemon=True)
    proxy.start()
    try:
        yield ours.recv()
    finally:
        proxy.terminate()


def run_proxy(port, pipe):
    async def forward(reader, writer):
        later = asyncio.get_running_loop().call_later
        try:
            while data := await reader.read(1 << 20):
                later(ROUND_TRIP_SECONDS / 2, writer.write, data)
        except ConnectionError:
            pass
        later(ROUND_TRIP_SECONDS, writer.close)

    async def connect(client_reader, client_writer):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(forward(client_reader, writer), forward(reader, client_writer))

    async def serve():
        server = await asyncio.start_server(connect, "127.0.0.1", 0)
        pipe.send(server.sockets[0].getsockname()[1])
        await server.serve_forever()

    asyncio.run(serve())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5, help="repeats of the 200 MB file")
    options = parse_parts(parser, large, small, memory)
    with openssh() as (scratch, server):
        Jobs.write(scratch / "project", server)
        jobs = Jobs(scratch / "project")
        with jobs.workspace:
            warm_up = fill(scratch / "warm", 1, 1)
            Contest(scratch, server, jobs, server.port).run(warm_up, ["paramiko", "snoweaver"], 1)
            return max(part(scratch, server, jobs, options.rounds) for part in options.parts)


if __name__ == "__main__":
    sys.exit(main())
