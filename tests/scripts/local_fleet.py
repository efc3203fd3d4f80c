"""Start PostgreSQL, Temporal, a server and two workers on loopback, run the demo's ticket through them, and stop them.

Usage: local_fleet.py REMIT TOOLS [--stay]     TOOLS has `postgres` and `temporal`; `make fleet` installs them.

With --stay, the fleet is left running until Ctrl-C. The benchmark uses this as a module.
"""

import os
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent
DEMO = SCRIPTS.parent.parent / "host/src/cli/demo"
TICKET = "pages() drops the last page when it isn't full"
CHECK = "sh tests/run.sh"
START_SECONDS = 120
STOP_SECONDS = 60


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def make_demo_repository(folder: Path) -> None:
    (folder / "tests").mkdir(parents=True)
    shutil.copy(DEMO / "shop.sh", folder / "shop.sh")
    shutil.copy(DEMO / "tests.sh", folder / "tests/run.sh")
    git = ["git", "-C", str(folder), "-c", "user.name=Remit", "-c", "user.email=remit@localhost"]
    for arguments in (
        ["init", "-q", "-b", "main"],
        ["add", "."],
        ["commit", "-q", "--no-gpg-sign", "-m", "Add the shop"],
    ):
        subprocess.run([*git, *arguments], check=True)


class Fleet:
    """Each process has a home of its own in `folder`, and is stopped when `stack` is closed."""

    def __init__(self, remit: Path, tools: Path, folder: Path, stack: ExitStack) -> None:
        self.binary, self.tools, self.folder, self.stack = remit, tools, folder, stack
        # The caller's own settings must not send anything to another database or another Temporal.
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("PG", "TEMPORAL_"))}
        self.env |= {"PGPASSWORD": secrets.token_hex(16), "TEMPORAL_CONFIG_FILE": os.devnull}
        database_port, temporal_port = str(free_port()), str(free_port())
        self.database = f"postgresql://remit@127.0.0.1:{database_port}/remit?sslmode=disable"
        self.temporal = f"127.0.0.1:{temporal_port}"
        self.start(
            "postgres",
            [SCRIPTS / "postgres.sh", tools, folder / "postgres-data", database_port],
            lambda: self.succeeds(tools / "pg_isready", "--dbname", self.database),
        )
        self.start(
            "temporal",
            [tools / "temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", temporal_port],
            lambda: self.succeeds(tools / "temporal", "workflow", "count", "--address", self.temporal),
        )

    def succeeds(self, *command: str | Path) -> bool:
        return subprocess.run(command, env=self.env, capture_output=True, check=False).returncode == 0

    def env_of(self, name: str) -> dict[str, str]:
        return self.env | {"REMIT_HOME": str(self.folder / name)}

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text()

    def start(self, name: str, command: list[str | Path], is_ready: Callable[[], bool]) -> None:
        with (self.folder / f"{name}.log").open("w") as log:
            # In a session of its own, so that Ctrl-C reaches only this script, which stops them in order.
            process = subprocess.Popen(command, env=self.env_of(name), stdout=log, stderr=log, start_new_session=True)
        self.stack.callback(stop, process)
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{name} didn't start:\n{self.log(name)}")
            time.sleep(0.1)

    def joining(self) -> list[str]:
        return ["--temporal", self.temporal, "--database", self.database]

    def serve(self, *flags: str) -> str:
        """Start a server, and return its address. From here on, `remit` has a token for it."""
        command: list[str | Path] = [self.binary, "serve", "--listen=0", *self.joining(), *flags]
        self.start("server", command, lambda: "Serving at " in self.log("server"))
        token = self.remit("token", "new", "you", "--database", self.database, capture=True)
        self.env["REMIT_TOKEN"] = token.strip()
        return self.log("server").split("Serving at ")[1].split()[0]

    def add_worker(self, name: str, *flags: str) -> None:
        command: list[str | Path] = [self.binary, "worker", "--drain=1s", *self.joining(), *flags]
        self.start(name, command, lambda: "Taking tickets" in self.log(name))

    def remit(self, *arguments: str, capture: bool = False) -> str:
        """Run a command on a machine that is neither a server nor a worker."""
        output = subprocess.PIPE if capture else None
        done = subprocess.run(
            [self.binary, *arguments], env=self.env_of("client"), stdout=output, text=True, check=False
        )
        if done.returncode != 0:
            sys.exit(f"`remit {arguments[0]}` exited with {done.returncode}")
        return done.stdout or ""


def stop(process: subprocess.Popen[bytes]) -> None:
    process.send_signal(signal.SIGINT)
    try:
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


@contextmanager
def local_fleet(remit: Path, tools: Path) -> Iterator[Fleet]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="remit-fleet-")))
        yield Fleet(remit, tools, folder, stack)


def say(text: str) -> None:
    print(text, flush=True)


def main() -> None:
    if len(sys.argv) < 3 or sys.argv[3:] not in ([], ["--stay"]):
        sys.exit(__doc__)
    for ending in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(ending, lambda _number, _frame: sys.exit(130))
    with local_fleet(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()) as fleet:
        say(f"PostgreSQL is at {fleet.database}, and Temporal at {fleet.temporal}.")
        make_demo_repository(fleet.folder / "shop")
        url = fleet.serve(f"--repo=shop={fleet.folder / 'shop'}", f"--check={CHECK}")
        for name in ("worker-1", "worker-2"):
            fleet.add_worker(name)
        say(f"A server is at {url}, with two workers.")
        for arguments in (["run", TICKET, "--server", url], ["replay", "last", "--database", fleet.database]):
            say(f"\n$ remit {shlex.join(arguments)}")
            fleet.remit(*arguments)
        if "--stay" in sys.argv:
            variables = " ".join(f"{name}={fleet.env[name]}" for name in ("REMIT_TOKEN", "PGPASSWORD"))
            say(f"\nThe logs and the repository are in {fleet.folder}. To use the fleet:\n\n  export {variables}")
            say("\nCtrl-C stops it, and removes that folder.")
            signal.pause()
    say("\nThe fleet has stopped, and its folder is removed.")


if __name__ == "__main__":
    main()
