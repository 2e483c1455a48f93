"""Running commands and their output. Background ones live in this process's memory."""

import asyncio
import secrets

from tools.base import Context, ToolError
from tools.workspace.base import Process

KEPT_BYTES = 2**19  # of the start of the output, and as much of its end
MAX_OUTPUT_BYTES = 256 * 2**20
MAX_PER_SPACE = 5
MAX_RUNNING = 50
FORGET_AFTER_SECONDS = 3600

_background: dict[str, RunningCommand] = {}


class RunningCommand:
    def __init__(self, context: Context, command: str, process: Process, seconds: float) -> None:
        self.id = secrets.token_hex(4)
        self.space_id, self.conversation_id = context.space_id, context.conversation_id
        self.person_id = context.person_id
        self.command, self.process = command, process
        self.code: int | None = None
        self.stopped = ""
        self.news = asyncio.Event()
        self._head, self._tail, self._dropped = bytearray(), bytearray(), 0
        self.finished = asyncio.create_task(self._follow(seconds))

    async def _follow(self, seconds: float) -> None:
        timer = asyncio.get_running_loop().call_later(seconds, self.stop, f"Timed out after {seconds:g} s")
        total = 0
        try:
            while chunk := await self.process.read():
                self._keep(chunk)
                if (total := total + len(chunk)) > MAX_OUTPUT_BYTES:
                    self.stop(f"Stopped: more than {MAX_OUTPUT_BYTES // 2**20} MB of output")
            self.code = await self.process.wait()
        except OSError as error:  # the link to another machine dropped
            self.stopped = self.stopped or str(error.strerror)
        finally:
            timer.cancel()
            self.process.kill()
            self.news.set()

    def _keep(self, chunk: bytes) -> None:
        room = KEPT_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        if (excess := len(self._tail) - KEPT_BYTES) > 0:
            del self._tail[:excess]
            self._dropped += excess
        self.news.set()

    def stop(self, reason: str) -> None:
        if not self.finished.done():
            self.stopped = self.stopped or reason
            self.process.kill()

    def take_output(self) -> str:
        """What the command has printed since the last call."""
        gap = f"\n[{self._dropped:,} bytes left out]\n".encode() if self._dropped else b""
        output = self._head + gap + self._tail
        self._head, self._tail, self._dropped = bytearray(), bytearray(), 0
        self.news.clear()
        return output.decode(errors="replace").replace("\0", "\ufffd")

    @property
    def status(self) -> str:
        if not self.finished.done():
            return "Running"
        return self.stopped or ("Outcome unknown" if self.code is None else f"Exit code {self.code}")


async def start(context: Context, command: str, seconds: float) -> RunningCommand:
    return RunningCommand(context, command, await (await context.workspace()).start(command), seconds)


async def start_in_background(context: Context, command: str, seconds: float) -> RunningCommand:
    spaces = [run.space_id for run in _background.values() if not run.finished.done()]
    if len(spaces) >= MAX_RUNNING or spaces.count(context.space_id) >= MAX_PER_SPACE:
        raise ToolError("Too many background processes are running. Kill one first.")
    run = await start(context, command, seconds)
    _background[run.id] = run
    later = asyncio.get_running_loop().call_later
    run.finished.add_done_callback(lambda _: later(FORGET_AFTER_SECONDS, _background.pop, run.id, None))
    return run


def background_in(space_id: int) -> list[RunningCommand]:
    return [run for run in _background.values() if run.space_id == space_id]


def stop_background(conversation_id: str) -> None:
    """End the background processes that a conversation started. Call it on the loop."""
    for run in _background.values():
        if run.conversation_id == conversation_id:
            run.stop("Stopped by the person")
