"""Runs inside a sandbox that may use the network: `relay.py PORT SOCKET COMMAND...`.

The sandbox has no route out. This carries its loopback port to the guard proxy's Unix socket.
"""

import os
import signal
import socket
import sys
import threading
from contextlib import suppress


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while chunk := source.recv(2**16):
            target.sendall(chunk)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def _serve(listener: socket.socket, proxy_path: str) -> None:
    while True:
        client, _ = listener.accept()
        proxy = socket.socket(socket.AF_UNIX)
        proxy.connect(proxy_path)
        for ends in ((client, proxy), (proxy, client)):
            threading.Thread(target=_copy, args=ends).start()


if __name__ == "__main__":
    port, path, *command = sys.argv[1:]
    server = socket.create_server(("127.0.0.1", int(port)))
    if os.fork() == 0:
        _serve(server, path)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvp(command[0], command)
