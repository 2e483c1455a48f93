"""A shell command on this machine, with a thread that starts it, watches it and cleans up after it."""

import asyncio
import os
import select
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path


class Launch:
    """How to start and end one command: here with no confinement. `run` blocks."""

    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str], folder: Path) -> None:
        self.arguments, self.environment, self.folder = arguments, environment, folder
        self._lock = threading.Lock()
        self._group: int | None = None
        self._killed = False

    def spawn(self, stdin: int, output: int, pass_fds: Sequence[int] = ()) -> subprocess.Popen[bytes]:
        # Popen uses vfork; the event loop's own spawning copies the whole server's page tables.
        return subprocess.Popen(
            self.arguments,
            stdin=stdin,
            stdout=output,
            stderr=output,
            env=self.environment,
            cwd=self.folder,
            pass_fds=pass_fds,
            start_new_session=True,
        )

    def supervise(self, child: subprocess.Popen[bytes]) -> str:
        """Return once the command has ended, with the limit that ended it, if any."""
        child.wait()
        return ""

    def run(self, stdin: int, output: int) -> tuple[int, str]:
        child = self.spawn(stdin, output)
        with self._lock:
            self._group = child.pid
        if self._killed:
            self.kill()
        try:
            reason = self.supervise(child)
        finally:
            self.kill()
            with self._lock:
                self._group = None
            code = child.wait()
        return (128 - code if code < 0 else code), reason

    def kill(self) -> None:
        with self._lock, suppress(ProcessLookupError, PermissionError):
            self._killed = True
            if self._group:
                os.killpg(self._group, signal.SIGKILL)


class LocalProcess:
    """Implements the workspace's Process protocol."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._loop = asyncio.get_running_loop()
        self._ended = asyncio.Event()
        self._readable = asyncio.Event()
        self._code, self._last_words = 126, ""
        child_input, our_input = os.pipe()
        our_output, child_output = os.pipe()
        os.set_blocking(our_input, False)
        os.set_blocking(our_output, False)
        self._input = open(our_input, "wb", buffering=0)  # noqa: SIM115
        self._output = open(our_output, "rb", buffering=0)  # noqa: SIM115
        # The sandbox dies with the thread that started it, so each has a thread for its whole life.
        threading.Thread(
            target=self._run, args=(child_input, child_output), name="shell", daemon=True
        ).start()

    def _run(self, stdin: int, output: int) -> None:
        try:
            self._code, self._last_words = self._launch.run(stdin, output)
        except OSError as error:
            self._last_words = f"The command could not start: {error.strerror}"
        finally:
            os.close(stdin)
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._end, output)

    def _end(self, output: int) -> None:
        self._ended.set()
        self._readable.set()
        self.close_input()
        os.close(output)

    async def read(self) -> bytes:
        while not self._output.closed:
            if self._ended.is_set():
                if chunk := self._output.read(2**16):
                    return chunk
                self._output.close()
                return f"\n[{self._last_words}]".encode() if self._last_words else b""
            self._loop.add_reader(self._output, self._readable.set)
            try:
                await self._readable.wait()
            finally:
                self._loop.remove_reader(self._output)
                self._readable.clear()
            if chunk := self._output.read(2**16):
                return chunk
        return b""

    async def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            if self._input.closed:
                raise BrokenPipeError("The command takes no more input")
            if written := self._input.write(rest[: select.PIPE_BUF]):
                rest = rest[written:]
            else:
                await asyncio.sleep(0.02)

    def close_input(self) -> None:
        self._input.close()

    async def wait(self) -> int:
        await self._ended.wait()
        return self._code

    def kill(self) -> None:
        self._launch.kill()
