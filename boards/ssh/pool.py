"""This process's warm connections. paramiko blocks, so all of its work is done on these threads."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from django.utils.translation import gettext_noop
lazy import paramiko
lazy from paramiko import Channel, SFTPClient

from boards.ssh.target import LinkDropped, LinkError, Target
lazy from boards.ssh import login
lazy from boards.ssh.login import Connection

ANSWER_SECONDS = 10.0  # how long a board may stay silent
IDLE_SECONDS = 120  # paramiko's thread wakes ten times a second, so an unused connection is closed
MAX_CONNECTIONS = 8  # to one board; sshd allows ten sessions on each

threads = ThreadPoolExecutor(512, thread_name_prefix="ssh")


async def in_thread[*Arguments, T](function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    return await asyncio.get_running_loop().run_in_executor(threads, function, *arguments)


@contextmanager
def answered_in_time(channel: Channel) -> Iterator[None]:
    """paramiko waits for ever for the reply to a request, unless its channel is closed."""
    timer = threading.Timer(ANSWER_SECONDS, close, [channel])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def close(channel: Channel) -> None:
    with suppress(OSError, EOFError):
        channel.close()


class Link:
    """The connections to one board. Its methods block."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._lock = threading.Lock()
        self._connections: list[Connection] = []
        self._channels: list[Channel] = []
        self._spare_sftp: list[SFTPClient] = []
        self._used = time.monotonic()
        self._watched = False

    def session(self) -> Channel:
        if not self._lock.acquire(timeout=ANSWER_SECONDS):
            raise self.silent()
        try:
            self._channels = [*(c for c in self._channels if not c.closed), channel := self._open()]
            return channel
        finally:
            self._used = time.monotonic()
            if self._connections and not self._watched:
                self._watch()
            self._lock.release()

    def silent(self) -> LinkError:
        return LinkError(gettext_noop("%(board)s does not answer."), board=self.target.name)

    def _open(self) -> Channel:
        for connection in list(self._connections):
            try:
                return connection.open_session(timeout=ANSWER_SECONDS / 2)
            except paramiko.ChannelException:
                continue  # it is full
            except login.FAILURES:  # the board has restarted or moved; nothing was sent, so try afresh
                self._connections.remove(connection)
                connection.close()
        if len(self._connections) >= MAX_CONNECTIONS:
            raise LinkError(gettext_noop("%(board)s is running too many commands."), board=self.target.name)
        self._connections.append(connection := login.log_in(self.target, ANSWER_SECONDS))
        try:
            return connection.open_session(timeout=ANSWER_SECONDS)
        except login.FAILURES:
            self._connections.pop().close()
            raise self.silent() from None

    @contextmanager
    def sftp(self, changing: bool = False) -> Iterator[SFTPClient]:
        client = self._take_sftp()
        try:
            yield client
        except (paramiko.SSHException, paramiko.SFTPError, EOFError, OSError) as error:
            refused_by_board = isinstance(error, OSError) and not isinstance(
                error, TimeoutError | ConnectionError
            )
            if refused_by_board and not client.sock.closed:
                raise
            close(client.sock)
            raise LinkDropped(changing) from None
        finally:
            self._used = time.monotonic()
            if self._spare_sftp or client.sock.closed:
                close(client.sock)
            else:
                self._spare_sftp.append(client)

    def _take_sftp(self) -> SFTPClient:
        with suppress(IndexError):
            spare = self._spare_sftp.pop()
            try:
                spare.stat("/")
                return spare
            except paramiko.SSHException, EOFError, OSError:
                close(spare.sock)
        channel = self.session()
        channel.settimeout(ANSWER_SECONDS)
        try:
            with answered_in_time(channel):
                channel.invoke_subsystem("sftp")
            return paramiko.SFTPClient(channel)
        except paramiko.SSHException, paramiko.SFTPError, EOFError, OSError:
            close(channel)
            raise LinkError(
                gettext_noop("SFTP does not work on %(board)s. Check the Subsystem line of its sshd_config."),
                board=self.target.name,
            ) from None

    def _watch(self) -> None:
        self._watched = True
        timer = threading.Timer(IDLE_SECONDS, self._close_if_idle)
        timer.daemon = True
        timer.start()

    def _close_if_idle(self) -> None:
        with self._lock:
            busy = sum(not channel.closed for channel in self._channels) > len(self._spare_sftp)
            if busy or time.monotonic() - self._used < IDLE_SECONDS / 2:
                self._watch()
            else:
                self._watched = False
                self.close()

    def close(self) -> None:
        self._spare_sftp.clear()
        while self._connections:
            self._connections.pop().close()


_links: dict[Target, Link] = {}


def link_to(target: Target) -> Link:
    return _links.get(target) or _links.setdefault(target, Link(target))
