"""Email: a mailbox on a real Dovecot, and aiosmtpd with TLS and a login."""

import atexit
import functools
import imaplib
import ssl
from contextlib import contextmanager
from email import message_from_bytes, policy
from email.message import EmailMessage

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.dovecot import PASSWORD, Dovecot
from tests.support.platforms.base import Emulator, Shown, fresh
from tests.support.waiting import free_port

SERVER = "mx.acme.example"
FAILURES = {
    "busy": "451 4.3.0 Try again later",
    "throttled": "450 4.7.1 Too fast",
    "gone": "550 5.1.1 No such user",
}


@functools.cache
def dovecot():
    atexit.register((server := Dovecot()).stop)
    return server


def verdict(domain="acme.example"):
    return (
        f"{SERVER}; spf=pass (good sender) smtp.mailfrom={domain}; dmarc=pass (p=NONE) header.from={domain}"
    )


class Mail(Emulator):
    platform = "email"
    abilities = frozenset(
        {"threads", "quotes", "images", "files", "outsiders", "sends images", "sends files", "socket"}
    )
    wrong_settings = {"password": "not-the-password"}
    starttls = False

    def __init__(self):
        super().__init__()
        self.dovecot, self.user, self.smtp_port = dovecot(), fresh("bot"), free_port()
        self.address, self.message_ids = f"{self.user}@acme.example", []
        self.dovecot.add_user(self.user)

    def __enter__(self):
        self.dovecot.certificate.configure_cert(tls := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH))
        security = {"tls_context": tls, "require_starttls": True} if self.starttls else {"ssl_context": tls}
        options = {"authenticator": self._log_in, "auth_require_tls": self.starttls, "ready_timeout": 30}
        self._smtp = Controller(
            self, "127.0.0.1", self.smtp_port, server_hostname=SERVER, **options, **security
        )
        self._smtp.start()
        return self

    def __exit__(self, *exception):
        self._smtp.stop()

    @property
    def settings(self):
        ports = {
            "imap_port": self.dovecot.starttls_port if self.starttls else self.dovecot.port,
            "smtp_port": self.smtp_port,
        }
        return {
            "address": self.address,
            "password": PASSWORD,
            "authserv_id": SERVER,
            "domains": "acme.example",
            "ca_file": self.dovecot.ca_file,
            **dict.fromkeys(["imap_host", "smtp_host"], "127.0.0.1"),
            **dict.fromkeys(["imap_security", "smtp_security"], "starttls" if self.starttls else "auto"),
            **ports,
        }

    def _watchers(self):
        return [pid for pid, said in self.dovecot.sessions(self.user).items() if " IDLE" in said]

    @property
    def connections(self):
        return len(self._watchers())

    @connections.setter
    def connections(self, _count):
        """Dovecot's own record counts them."""

    @property
    def connected(self):
        return any(map(self.dovecot.process, self._watchers()))

    def drop(self):
        for process in filter(None, map(self.dovecot.process, self._watchers())):
            process.kill()

    def sender_id(self, name):
        return f"{name}@acme.example"

    @contextmanager
    def imap(self):
        tls = ssl.create_default_context(cafile=self.dovecot.ca_file)
        with imaplib.IMAP4_SSL("127.0.0.1", self.dovecot.port, ssl_context=tls) as client:
            client.login(self.address, PASSWORD)
            yield client

    def append(self, *mails):
        with self.imap() as client:
            for mail in mails:
                assert client.append("INBOX", None, None, bytes(mail))[0] == "OK"

    def letter(self, text="hello", sender="li@acme.example", **headers):
        """As the receiving server stores it. A header that is None is left out."""
        mail = EmailMessage()
        usual = {
            "Authentication_Results": verdict(sender.partition("@")[2]),
            "From": sender,
            "To": self.address,
        }
        for name, value in (usual | {"Message_ID": f"<{fresh('mail')}@acme.example>"} | headers).items():
            if value is not None:
                mail[name.replace("_", "-")] = value
        mail.set_content(text)
        return mail

    def push(self, said):
        sender = f"{said.sender}@{'other' if said.outsider else 'acme'}.example"
        text = said.text + (f"\n\nOn 2 Jan 2026, Wang wrote:\n> {said.quote}" if said.quote else "")
        ids = {
            "Message_ID": f"<{said.id}@acme.example>",
            "References": f"<thread.{said.thread}.@acme.example>",
        }
        mail = self.letter(text, sender, **ids)
        if said.image:
            mail.add_related(said.image, maintype="image", subtype="png", cid="<picture>")
        if said.file:
            mail.add_attachment(
                said.file[1], maintype="application", subtype="octet-stream", filename=said.file[0]
            )
        self.append(mail)
        self.confirm_stored(said, f"{sender} {ids['Message_ID']}")

    def push_garbage(self):
        self.append(
            b"\xff\xfe not a mail", b"From: <<@>>, :;\r\nSubject: =?x?q?=\r\n\r\n", b"From: a@\r\n\r\nx"
        )

    def _log_in(self, _server, _session, _envelope, _mechanism, given):
        return AuthResult(
            success=(given.login.decode(), given.password.decode()) == (self.address, PASSWORD), handled=False
        )

    async def handle_RCPT(self, _server, session, envelope, address, _options):
        if not session.authenticated:
            return "530 5.7.0 Authentication required"
        if self.failures and self.failures[0] in FAILURES:
            return FAILURES[self.failures.popleft()]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, _session, envelope):
        mail = message_from_bytes(envelope.content, policy=policy.default)
        self.message_ids.append(mail["Message-ID"])
        if self.failures and self.failures.popleft() == "lost":
            server.transport.abort()
            return "250 OK"
        if not (
            envelope.content.isascii()
            and envelope.rcpt_tos == [mail["To"]]
            and mail["Auto-Submitted"]
            and mail["Date"]
        ):
            self.violations.append("7 bits, one recipient, a date, and Auto-Submitted")
        chat, root = mail["To"].partition("@")[0], (mail["References"] or "").split(" ")[0]
        place = {"thread": root.split(".")[1] if root.startswith("<thread.") else "", "raw": mail}
        text = mail.get_body(["plain"]).get_content().replace("\r\n", "\n").strip()
        shown = [Shown(chat, text, **place)]
        for part in mail.iter_attachments():
            file = part.get_filename(), part.get_payload(decode=True)
            shown.append(Shown(chat, file=file, is_image=part.get_content_maintype() == "image", **place))
        self.shown += shown
        return "250 OK"
