"""Starts a command in bubblewrap, and says why it cannot."""

import os
import re
import select
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from tools.sandbox import limits, mounts
from tools.sandbox.options import SandboxOptions
from tools.sandbox.process import Launch
from tools.workspace.folder import Folder

PROXY_PORT = 3128
RECHECK_SECONDS = 30

_CONFINE = ("--unshare-all", "--unshare-user", "--disable-userns", "--die-with-parent", "--new-session")
_IDENTITY = ("--cap-drop", "ALL", "--hostname", "sandbox")

_problem = ""
_next_check = 0.0


def environment(options: SandboxOptions) -> dict[str, str]:
    """All that a command inherits. Nothing comes from the server's own environment."""
    path = [*map(str, options.extra_path), os.path.dirname(sys.executable)]
    return {
        **options.variables,
        "PATH": ":".join([*path, "/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"]),
        "LANG": "C.UTF-8",
        "TERM": "dumb",
        "PYTHONUNBUFFERED": "1",
    }


def unconfined(folder: Folder, options: SandboxOptions, command: str) -> Launch:
    return Launch(["bash", "-c", command], environment(options) | {"HOME": str(folder.root)}, folder.root)


class Sandboxed(Launch):
    def __init__(self, folder: Folder, options: SandboxOptions, command: str, proxy_socket: str = "") -> None:
        variables = environment(options) | {
            "HOME": "/tmp",
            "USER": "mozi",
            "XDG_DATA_HOME": mounts.SHARED_DATA,
            "MATPLOTLIBRC": mounts.MATPLOTLIBRC,
            "MPLCONFIGDIR": f"{mounts.WORKSPACE}/.cache/matplotlib",
            "OMP_NUM_THREADS": "4",
        }
        self._command = ["bash", "-c", f'{limits.ulimit()}; exec bash -c "$0"', command]
        self._network: list[str] = []
        if proxy_socket:
            relay = str(Path(__file__).with_name("relay.py"))
            self._network = ["--ro-bind", proxy_socket, "/run/proxy", "--ro-bind", relay, "/run/relay.py"]
            self._command[:0] = [sys.executable, "-IS", "/run/relay.py", str(PROXY_PORT), "/run/proxy"]
            for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
                variables[name] = f"http://127.0.0.1:{PROXY_PORT}"
        super().__init__([], variables, Path("/"))
        self._workspace, self._options = folder, options

    def spawn(self, stdin: int, output: int, pass_fds: Sequence[int] = ()) -> subprocess.Popen[bytes]:
        visible = [*self._network, *mounts.mounts(self._workspace, self._options)]
        self._free_at_start = limits.free_disk(self._workspace.root)
        reading, writing = os.pipe()
        program = [shutil.which("bwrap") or "bwrap", *_CONFINE, *_IDENTITY, "--json-status-fd", str(writing)]
        self.arguments = [*program, *visible, "--chdir", mounts.WORKSPACE, *self._command]
        self._status = open(reading, "rb")  # noqa: SIM115
        try:
            return super().spawn(stdin, output, (writing,))
        finally:
            os.close(writing)

    def supervise(self, child: subprocess.Popen[bytes]) -> str:
        with self._status:
            # A stop can cut this line of JSON short. With no line, bubblewrap failed and has said why.
            if started := re.search(rb'"child-pid": (\d+)', self._status.readline()):
                with suppress(psutil.NoSuchProcess):
                    if reason := self._watch(psutil.Process(int(started[1]))):
                        return reason
            return super().supervise(child)

    def _watch(self, init: psutil.Process) -> str:
        # The pipe hangs up when bubblewrap ends. Portable builds of Python have no pidfd to wait on.
        ended = select.poll()
        ended.register(self._status, select.POLLHUP)
        try:
            while not ended.poll(limits.CHECK_SECONDS * 1000):
                if reason := limits.exceeded(init.pid) or self._filling_disk():
                    return reason
            return ""
        finally:
            # When a PID namespace's first process dies, the kernel kills all the others.
            with suppress(psutil.NoSuchProcess):
                init.kill()

    def _filling_disk(self) -> str:
        floor = min(limits.DISK_RESERVE_BYTES, self._free_at_start // 2)
        return "Stopped: the disk is almost full" if limits.free_disk(self._workspace.root) < floor else ""


def end_orphans(home: Path) -> None:
    """End this home's sandboxes whose server was killed as they started, before --die-with-parent held."""
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error, OSError):
            if (
                process.info["name"] == "bwrap"
                and any(word.startswith(f"{home}/") for word in process.cmdline())
                and not os.path.samefile(f"/proc/{process.pid}/ns/pid", "/proc/self/ns/pid")
                and psutil.Process(process.ppid()).name() != "bwrap"
            ):
                process.kill()


def known_to_work() -> bool:
    return _next_check > 0 and not _problem


def sandbox_problem() -> str:
    """Why no command can be sandboxed here, and how to fix it; empty if all is well. It may block."""
    global _problem, _next_check
    if not known_to_work() and time.monotonic() >= _next_check:
        _problem = _try_sandbox()
        _next_check = time.monotonic() + RECHECK_SECONDS
    return _problem


def _try_sandbox() -> str:
    if sys.platform != "linux":
        return "The sandbox needs Linux. Run Mozi in its container image or on a Linux machine."
    if not shutil.which("bwrap"):
        return (
            "bubblewrap is not installed. Install it: `apt install bubblewrap` or `dnf install bubblewrap`."
        )
    with tempfile.TemporaryDirectory() as root, tempfile.TemporaryFile() as output:
        try:
            trial = Sandboxed(Folder(Path(root)), SandboxOptions(), "true")
            code, _ = trial.run(subprocess.DEVNULL, output.fileno())
        except OSError as error:
            return f"bubblewrap could not be run ({error})."
        output.seek(0)
        said = output.read(500).decode(errors="replace").strip()
    if code == 0:
        return ""
    if "Unknown option" in said:
        return f"bubblewrap is too old ({said}). Install version 0.8 or later."
    return (
        f"bubblewrap cannot make a sandbox here ({said}). It needs unprivileged user namespaces. "
        "On Ubuntu, give bwrap an AppArmor profile that grants `userns`. In Docker, set the security options "
        "seccomp=unconfined, apparmor=unconfined and systempaths=unconfined."
    )
