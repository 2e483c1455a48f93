"""A command on a board.

Closing an SSH channel does not end its command. So a watcher runs beside each one and writes a heartbeat to
standard error. When that write fails (Mozi closed the channel, or died) or the time is up, it ends every
process that carries the command's mark. Mozi, in turn, takes missing heartbeats for a dropped link.
"""

import asyncio
import errno
import secrets
import shlex
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from django.utils.translation import gettext_noop
lazy from paramiko import Channel

from boards.ssh import pool
from boards.ssh.pool import Link, in_thread
from boards.ssh.target import LinkDropped, LinkError
lazy from boards.ssh.login import FAILURES

GRACE_SECONDS = 2  # Mozi's own timer comes first; the board's is for when Mozi cannot be heard
MAX_OUTPUT_BYTES = 2**20

# $1 is the mark, $2 the time limit in quarters of a second, $3 the command.
# The exit code is printed after the output because a daemon that was started may keep the channel open.
_WRAPPER = r"""
mark=$1
signal() { kill -$1 $(grep -lsxz MOZI_RUN=$mark /proc/[0-9]*/environ | cut -d/ -f3) 0; }
(
  trap '' PIPE; n=$2
  while [ $((n -= 1)) -ge 0 ] && sleep 0.25 2>&- && printf . >&2; do :; done
  trap '' TERM; signal TERM; sleep 0.5; signal KILL
) >/dev/null &
watcher=$!
trap : TERM
printf '\001%s\001' $mark
(MOZI_RUN=$mark exec bash --norc -c "$3" 2>&1)
code=$?
printf . >&2 && kill $watcher
printf '\001%s\001%03d' $mark $code
"""


class RemoteProcess:
    """Implements the workspace's Process protocol. What a finished command left running, such as a service, stays."""

    _channel: Channel

    def __init__(self, link: Link, changing: bool) -> None:
        self._link, self._changing = link, changing
        self._mark = secrets.token_hex(8)
        self._boundary = f"\1{self._mark}\1".encode()
        self._held = b""  # may be the start of the boundary
        self._begun = self._opened = self._killed = self._input_closed = False
        self._complaint = b""
        self._code: int | None = None

    @classmethod
    async def start(cls, link: Link, command: str, seconds: float, changing: bool = True) -> RemoteProcess:
        process = cls(link, changing)
        try:
            await in_thread(process._start, command, seconds)
        except BaseException:
            process.kill()
            raise
        return process

    def _start(self, command: str, seconds: float) -> None:
        ticks = str(int((seconds + GRACE_SECONDS) * 4))
        line = shlex.join(["exec", "sh", "-c", _WRAPPER, "mozi", self._mark, ticks, command])
        self._channel = channel = self._link.session()
        self._opened = True
        if self._killed:
            return pool.close(channel)
        channel.settimeout(0.5)
        try:
            with pool.answered_in_time(channel):
                channel.exec_command(line.encode(errors="replace"))
        except FAILURES:
            raise LinkDropped(self._changing) from None

    async def read(self) -> bytes:
        return b"" if self._code is not None else await in_thread(self._read)

    def _read(self) -> bytes:
        while self._code is None:
            if not (chunk := self._receive()):
                self._end_early()
            elif output := self._unwrap(self._held + chunk):
                return output
        return b""

    def _receive(self) -> bytes:
        heard = time.monotonic()
        while not self._killed and time.monotonic() - heard < pool.ANSWER_SECONDS:
            try:
                return self._channel.recv(2**18)
            except TimeoutError:
                if self._channel.recv_stderr_ready():
                    self._complaint, heard = self._channel.recv_stderr(2**16)[:300], time.monotonic()
            except OSError, EOFError:
                break
        return b""

    def _unwrap(self, data: bytes) -> bytes:
        if not self._begun:  # what comes first is the login shell's own chatter
            _, found, rest = data.partition(self._boundary)
            if not found:
                self._held = data[-300:]
                return b""
            self._begun, data = True, rest
        output, found, code = data.partition(self._boundary)
        if found and len(code) >= 3:
            self._code = int(code[:3])
        elif not found:
            start = data.rfind(b"\1", -len(self._boundary))
            output = data[:start] if start >= 0 and self._boundary.startswith(data[start:]) else data
        self._held = data[len(output) :]
        return output

    def _end_early(self) -> None:
        if self._killed:
            self._code = 137
            return
        self._channel.status_event.wait(0.5)
        if self._channel.exit_status < 0 or self._begun:
            raise LinkDropped(self._changing)
        said = (
            (self._held + self._complaint + self._channel.recv_stderr(300)).decode(errors="replace").strip()
        )
        raise LinkError(
            gettext_noop("%(board)s runs no commands for this user: %(cause)s"),
            board=self._link.target.name,
            cause=said,
        )

    async def write(self, data: bytes) -> None:
        if self._killed or self._input_closed or self._code is not None:
            raise BrokenPipeError(errno.EPIPE, "The command takes no more input")
        await in_thread(self._write, data)

    def _write(self, data: bytes) -> None:
        sent = 0
        while sent < len(data):
            try:
                sent += self._channel.send(data[sent : sent + 2**15])
            except TimeoutError:
                continue  # the command is not reading; its end or a stop closes the channel
            except OSError, EOFError:
                raise LinkDropped(self._changing) from None

    def close_input(self) -> None:
        self._input_closed = True
        pool.threads.submit(self._channel.shutdown_write)

    async def wait(self) -> int:
        while self._code is None:
            await self.read()
        return self._code

    def kill(self) -> None:
        repeated, self._killed = self._killed, True
        if self._opened and not repeated:
            with suppress(RuntimeError):  # the interpreter is exiting, which closes the channel too
                pool.threads.submit(pool.close, self._channel)


@dataclass(frozen=True)
class Result:
    output: bytes
    code: int | None  # None if Mozi ended it: its time was up, or it had printed enough

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace").replace("\0", "\ufffd").strip("\n")


async def run(
    link: Link,
    command: str,
    seconds: float,
    *,
    changing: bool = False,
    stdin: bytes = b"",
    limit: int = MAX_OUTPUT_BYTES,
    enough: Callable[[bytearray], bool] | None = None,
) -> Result:
    """Run a command to its end. Of a change's output only the last `limit` bytes are kept; a check stops there."""
    process, output = await RemoteProcess.start(link, command, seconds, changing), bytearray()
    try:
        async with asyncio.timeout(seconds):
            if stdin:
                await process.write(stdin)
            process.close_input()
            while chunk := await process.read():
                output += chunk
                if changing:
                    del output[:-limit]
                elif len(output) > limit or (enough and enough(output)):
                    return Result(bytes(output), None)
            return Result(bytes(output), await process.wait())
    except TimeoutError:
        return Result(bytes(output), None)
    finally:
        process.kill()
