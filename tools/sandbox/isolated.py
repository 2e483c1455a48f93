"""Run a function in a child process that can be killed.

Parsers and regular expressions on untrusted input can crash, run for ever or starve the server's threads.
"""

import asyncio
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

IDLE_SECONDS = 60
SMALL_INPUT_BYTES = 128 * 2**10

_threads = ThreadPoolExecutor(8, thread_name_prefix="isolated")
_idle: list[_Worker] = []
_idle_lock = threading.Lock()


class _Worker:
    def __init__(self) -> None:
        # -I: no code is loaded from the current folder, which an agent may be able to write.
        paths = [path for path in sys.path if os.path.isabs(path)]
        start = f"import sys; sys.path[:] = {paths!r}; from tools.sandbox.worker import serve; serve()"
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-X", "utf8", "-c", start],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={},
            start_new_session=True,
        )
        self.retirement: threading.Timer | None = None

    def call(self, request: object) -> tuple[bool, Any]:
        assert self.process.stdin and self.process.stdout
        pickle.dump(request, self.process.stdin)
        self.process.stdin.flush()
        succeeded, result = pickle.load(self.process.stdout)
        return succeeded, result

    def rest(self) -> None:
        self.retirement = threading.Timer(IDLE_SECONDS, self._retire)
        self.retirement.daemon = True
        self.retirement.start()
        with _idle_lock:
            _idle.append(self)

    def _retire(self) -> None:
        with _idle_lock:
            if self not in _idle:
                return
            _idle.remove(self)
        self.end()

    def end(self) -> None:
        with suppress(BrokenPipeError), self.process:
            self.process.kill()


def _take_worker() -> _Worker:
    with _idle_lock:
        while _idle:
            worker = _idle.pop()
            if worker.retirement:
                worker.retirement.cancel()
            if worker.process.poll() is None:
                return worker
    return _Worker()


async def isolated[*Arguments, T](
    function: Callable[[*Arguments], T], *arguments: *Arguments, seconds: int = 60
) -> T:
    """Call a module-level function whose module imports no Django. Cancelling kills the child."""
    lock, busy, cancelled = threading.Lock(), list[_Worker](), False

    def call() -> tuple[bool, Any]:
        worker = _take_worker()
        with lock:
            busy.append(worker)
            if cancelled:
                worker.process.kill()
        try:
            reply = worker.call((function, arguments, seconds))
        except EOFError, BrokenPipeError, pickle.UnpicklingError:
            worker.end()
            cause = f"took over {seconds} s, needed too much memory or met damaged data"
            raise ChildProcessError(f"The work was stopped: it {cause}") from None
        with lock:
            busy.clear()
            worker.end() if cancelled else worker.rest()
        return reply

    try:
        succeeded, result = await asyncio.get_running_loop().run_in_executor(_threads, call)
    except asyncio.CancelledError:
        with lock:
            cancelled = True
            for worker in busy:
                worker.process.kill()
        raise
    if not succeeded:
        raise result
    return result  # type: ignore[no-any-return]


async def isolated_if_large[*Arguments, T](
    size: int, function: Callable[[*Arguments], T], *arguments: *Arguments
) -> T:
    """For plain text, where a small input is done sooner than a child could start."""
    if size > SMALL_INPUT_BYTES:
        return await isolated(function, *arguments)
    return await asyncio.to_thread(function, *arguments)
