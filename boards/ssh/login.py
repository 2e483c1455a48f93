"""Opens one connection. No credential is sent before the host has proved its pinned key."""

import io
import logging
import socket
import threading
from contextlib import ExitStack, suppress
from typing import Any

import paramiko
from django.utils.translation import gettext_noop

from boards.ssh import keys
from boards.ssh.target import LinkError, Target, UntrustedHostKey

FAILURES = (paramiko.SSHException, EOFError, OSError)
JUMP_LOGINS_AT_ONCE = 6
_jump_logins: dict[str, threading.Semaphore] = {}
_KEY_CLASSES: dict[str, type[paramiko.PKey]] = {
    "ssh-ed25519": paramiko.Ed25519Key,
    "ssh-rsa": paramiko.RSAKey,
}

# It logs a traceback for every board that is switched off; the caller is told instead.
logging.getLogger("paramiko").setLevel(logging.CRITICAL)


class Connection(paramiko.Transport):
    jump: Connection | None = None

    def close(self) -> None:
        # Behind a jump host the socket is a channel, whose closing is a write that can fail.
        for end in (super().close, self.sock.close):
            with suppress(*FAILURES):
                end()
        if self.jump:
            self.jump.close()


def log_in(target: Target, seconds: float) -> Connection:
    with ExitStack() as on_failure:
        jump = _log_in_to_jump_host(target.jump, seconds) if target.jump else None
        if jump:
            on_failure.callback(jump.close)
        try:
            connection = Connection(_dial(target, jump, seconds))
            on_failure.callback(connection.close)
            connection.jump = jump
            _verify(connection, target, seconds)
            _authenticate(connection, target)
        except LinkError:
            raise
        except FAILURES as error:
            raise LinkError(
                gettext_noop("Cannot reach %(board)s at %(host)s port %(port)s: %(cause)s."),
                board=target.name,
                host=target.host,
                port=target.port,
                cause=getattr(error, "strerror", None) or str(error) or "the connection was closed",
            ) from None
        on_failure.pop_all()
    return connection


def _log_in_to_jump_host(target: Target, seconds: float) -> Connection:
    """A few at a time: a whole fleet may be behind it, and sshd starts to drop logins when ten are under way."""
    room = _jump_logins.setdefault(_route(target), threading.Semaphore(JUMP_LOGINS_AT_ONCE))
    if not room.acquire(timeout=seconds):
        raise LinkError(gettext_noop("%(board)s does not answer."), board=target.name)
    try:
        return log_in(target, seconds)
    finally:
        room.release()


def _route(target: Target) -> str:
    return f"{_route(target.jump) if target.jump else ''}/{target.host}:{target.port}"


def _dial(target: Target, jump: Connection | None, seconds: float) -> Any:
    address = (target.host, target.port)
    if jump:
        return jump.open_channel("direct-tcpip", address, ("127.0.0.1", 0), timeout=seconds)
    link = socket.create_connection(address, seconds)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each command waits 40 ms for an ACK
    return link


def _verify(connection: Connection, target: Target, seconds: float) -> None:
    # A host has a key of each type, and shows the first one asked for.
    pinned, options = (
        target.host_key.partition(" ")[0].replace("ssh-rsa", "rsa-"),
        connection.get_security_options(),
    )
    options.key_types = sorted(options.key_types, key=lambda kind: not kind.startswith(pinned))
    connection.auth_timeout = seconds
    connection.start_client(timeout=seconds)
    if not connection.initial_kex_done:
        raise TimeoutError("timed out waiting for SSH")
    key = connection.get_remote_server_key()
    if (offered := f"{key.get_name()} {key.get_base64()}") == target.host_key:
        return
    template = (
        gettext_noop(
            "The host key of %(board)s has changed to %(fingerprint)s, so Mozi did not log in. "
            "It was reinstalled, or another machine has its address. An admin must check and pin the key."
        )
        if target.host_key
        else gettext_noop(
            "The host key of %(board)s is not pinned yet. It shows %(fingerprint)s. "
            "An admin must check and pin the key."
        )
    )
    error = UntrustedHostKey(template, board=target.name, fingerprint=keys.fingerprint(offered))
    error.target, error.offered = target, offered
    raise error


def _authenticate(connection: Connection, target: Target) -> None:
    names = {"board": target.name, "user": target.user}
    try:
        if target.private_key:
            kind, text = keys.unlocked(target.private_key, target.password)
            key_class = _KEY_CLASSES.get(kind, paramiko.ECDSAKey)
            connection.auth_publickey(target.user, key_class.from_private_key(io.StringIO(text)))
        elif target.password:
            connection.auth_password(target.user, target.password)
        else:
            raise LinkError(gettext_noop("%(board)s has no key or password. An admin must add one."), **names)
    except paramiko.AuthenticationException as error:
        if "timeout" in str(error) or not connection.is_active():
            raise
    if not connection.is_authenticated():
        raise LinkError(gettext_noop("%(board)s refused the key or password of the user %(user)s."), **names)
