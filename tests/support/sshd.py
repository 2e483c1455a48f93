"""A real OpenSSH server on loopback, whose sessions have a home and a ROS 2 installation of their own."""

import getpass
import math
import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.waiting import eventually, free_port, is_listening


def key_pair(path, kind="ed25519", *options):
    command = ["ssh-keygen", "-q", "-t", kind, "-N", "", "-C", "", "-f", path, *options]
    subprocess.run(command, check=True)
    return path.read_text(), Path(f"{path}.pub").read_text().strip()


class Sshd:
    def __init__(self, folder, *settings, logins=200):
        self.folder, self.home, self.port, self.user = folder, folder / "home", free_port(), getpass.getuser()
        self.home.mkdir(parents=True)
        self.host_key = key_pair(folder / "host")[1]
        self.other_host_key = key_pair(folder / "host-ecdsa", "ecdsa")[1]
        self.private_key, public_key = key_pair(folder / "client")
        self.authorized_keys, self.log = folder / "authorized_keys", folder / "log"
        self.authorized_keys.write_text(public_key + "\n")
        self.setup_script = self._install_ros2()
        config = [
            *settings,
            f"ListenAddress 127.0.0.1:{self.port}",
            f"HostKey {folder}/host",
            f"HostKey {folder}/host-ecdsa",
            f"AuthorizedKeysFile {self.authorized_keys}",
            f"Subsystem sftp internal-sftp -d {self.home}",
            f"SetEnv HOME={self.home}",
            *("PidFile none", "StrictModes no", "UsePAM no", f"MaxStartups {logins}", "PermitUserRC no"),
        ]
        (folder / "config").write_text("\n".join(config))
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
        program = shutil.which("sshd") or "/usr/sbin/sshd"
        self.process = subprocess.Popen([program, "-D", "-E", self.log, "-f", folder / "config"])
        eventually(lambda: is_listening(self.port) or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def _install_ros2(self):
        (programs := self.folder / "ros/bin").mkdir(parents=True)
        source = Path(__file__).with_name("ros2_stand_in.py").read_text()
        (programs / "ros2").write_text(f"#!{sys.executable} -S\n{source}")
        (programs / "ros2").chmod(0o755)
        script = self.folder / "ros/setup.bash"
        script.write_text(f"export PATH={programs}:$PATH ROS_DISTRO=humble\n")
        return str(script)

    def entry(self, name, **fields):
        """A board on this server, as the apply file describes it."""
        address = {"host": "127.0.0.1", "port": self.port, "user": self.user, "folder": str(self.home)}
        keys = {"private_key": self.private_key, "host_key": self.host_key}
        return {"name": name, **address, **keys, "setup_script": self.setup_script, **fields}

    def close(self):
        for process in [*psutil.Process(self.process.pid).children(recursive=True), self.process]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class Cable:
    """A TCP relay that can be cut, or go silent as Wi-Fi does."""

    def __init__(self, port):
        self.listener, self.sockets, self.silent = socket.create_server(("127.0.0.1", 0)), [], False
        self.bytes_left = math.inf  # until it is cut
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self._accept, args=[port], daemon=True).start()

    def _accept(self, port):
        with suppress(OSError):
            while True:
                ends = self.listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                self.sockets += ends
                for pair in (ends, ends[::-1]):
                    pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._carry, args=pair, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            while data := source.recv(2**16):
                self.bytes_left -= len(data)
                if self.bytes_left < 0:
                    self.bytes_left = math.inf
                    self.cut()
                    break
                if not self.silent:
                    sink.sendall(data)

    def cut(self):
        ends, self.sockets = self.sockets, []
        for end in ends:
            with end, suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.listener:
            self.listener.shutdown(socket.SHUT_RDWR)
        self.cut()
