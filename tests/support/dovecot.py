"""A real Dovecot on loopback, with LOGIN and TLS under a test authority. Any user has the one password."""

import grp
import os
import pwd
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import trustme

from tests.support.waiting import eventually, free_port, is_listening

PASSWORD = "mail-secret-1"
CONFIGURATION = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
ssl = required
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.pem
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
auth_failure_delay = 0
mail_location = maildir:{folder}/mail/%n
mail_fsync = never
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/mail/%n
}}
protocol imap {{
  rawlog_dir = {folder}/mail/%n/said
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {starttls_port}
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
"""


class Dovecot:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="mozi-dovecot-"))
        self.folder.chmod(0o755)
        self.port, self.starttls_port, self.ca_file = free_port(), free_port(), str(self.folder / "ca.pem")
        self._user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())  # never root
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        self.certificate = authority.issue_cert("127.0.0.1")
        self.certificate.private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")
        names = {
            "user": self._user.pw_name,
            "group": grp.getgrgid(self._user.pw_gid).gr_name,
            "password": PASSWORD,
        }
        (configuration := self.folder / "dovecot.conf").write_text(
            CONFIGURATION.format(**vars(self), **names)
        )
        self._server = subprocess.Popen(
            [shutil.which("dovecot") or "/usr/sbin/dovecot", "-F", "-c", configuration]
        )
        eventually(lambda: is_listening(self.port) or self._server.poll() is not None)
        assert self._server.poll() is None

    def add_user(self, name):
        (said := self.folder / "mail" / name / "said").mkdir(parents=True)
        for folder in (said, said.parent):
            os.chown(folder, self._user.pw_uid, self._user.pw_gid)

    def sessions(self, name):
        """What each of the user's connections has said since its login, by the id of the process that serves it."""
        logs = sorted((self.folder / "mail" / name / "said").glob("*.in"))
        return {int(log.name.split(".")[1]): log.read_text(errors="replace") for log in logs}

    def process(self, pid):
        with suppress(psutil.NoSuchProcess):
            if (process := psutil.Process(pid)).ppid() == self._server.pid and process.status() != "zombie":
                return process
        return None

    def stop(self):
        self._server.terminate()
        self._server.wait()
        shutil.rmtree(self.folder, ignore_errors=True)
