"""One IMAP connection, on a thread of its own."""

import asyncio
import contextvars
import socket
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from django.utils.translation import gettext as _
from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, LoginError

from bots.platforms.email.account import ADDRESS, TIMEOUT_SECONDS, Account
from bots.platforms.errors import Offline, Permanent, PlatformError

IDLE_SECONDS = 120  # renewing it also finds a connection that has silently died
POLL_SECONDS = 20  # for a server without IDLE
MAX_MAIL_BYTES = 75 * 2**20  # the largest file that Mozi takes, once it is encoded


class Mailbox:
    """Its methods block: call them through `do`."""

    def __init__(self, account: Account, count_call: Callable[[], None]) -> None:
        self._account, self._count_call = account, count_call
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="imap")
        self._client: Any = None
        self.validity = self.next_uid = 0

    async def do[T](self, method: Callable[..., T], *arguments: Any) -> T:
        self._count_call()
        try:
            run = contextvars.copy_context().run
            return await asyncio.get_running_loop().run_in_executor(
                self._thread, lambda: run(method, *arguments)
            )
        except (OSError, IMAPClientAbortError) as error:
            raise self._account.imap.unreachable(error) from None
        except LoginError as error:
            kind = Offline if "UNAVAILABLE" in str(error) else Permanent
            raise kind(_("The IMAP server refused the username and password: %s") % error) from None
        except IMAPClientError as error:
            raise PlatformError(f"IMAP: {error}") from None

    def connect(self) -> None:
        account, server = self._account, self._account.imap
        if not ADDRESS.fullmatch(account.address.lower()):
            raise Permanent(_("Type the bot's address alone, such as mozi@example.com."))
        self._client = client = IMAPClient(
            server.host,
            server.port,
            ssl=not server.starttls,
            ssl_context=account.tls,
            timeout=TIMEOUT_SECONDS,
        )
        client.normalise_times = False
        if server.starttls:
            client.starttls(account.tls)
        log_in = client.login if (account.username + account.password).isascii() else client.plain_login
        log_in(account.username, account.password)
        if client.has_capability("ID"):
            client.id_({"name": "Mozi"})  # NetEase refuses SELECT without it
        folder = client.select_folder(account.folder, readonly=True)
        self.validity = folder[b"UIDVALIDITY"]
        self.next_uid = folder.get(b"UIDNEXT") or max(client.search(), default=0) + 1

    def first_since(self, moment: float) -> int:
        """The UID of the first mail that arrived after this time."""
        recent = self._client.search(
            ["SINCE", datetime.fromtimestamp(moment, UTC).date() - timedelta(days=1)]
        )
        arrivals = self._client.fetch(recent, ["INTERNALDATE"])
        later = (uid for uid, facts in arrivals.items() if facts[b"INTERNALDATE"].timestamp() >= int(moment))
        return min(later, default=self.next_uid)

    def wait_for(self, first: int) -> list[int]:
        """The UIDs from `first` on, or none if nothing has come after a while."""
        announced = self._client._imap.untagged_responses
        announced.pop("EXISTS", None)
        # "n:*" includes the last mail even when its UID is below n.
        if found := sorted(uid for uid in self._client.search(["UID", f"{first}:*"]) if uid >= first):
            return found
        if "EXISTS" in announced:  # during the search, so IDLE would not repeat it
            return []
        if self._client.has_capability("IDLE"):
            self._client.idle()
            self._client.idle_check(IDLE_SECONDS)
            self._client.idle_done()
        else:
            self._client._poll_socket(self._client.socket(), POLL_SECONDS)  # a sleep that `close` can end
            self._client.noop()
        return []

    def fetch(self, uid: int) -> tuple[bytes, bool]:
        """The mail and whether it is whole: of one that is too large, only the headers. Empty if it is gone."""
        size = self._client.fetch([uid], ["RFC822.SIZE"]).get(uid, {}).get(b"RFC822.SIZE", 0)
        whole = size <= MAX_MAIL_BYTES
        return self._section(uid, "" if whole else "HEADER"), whole

    def latest_headers(self) -> list[bytes]:
        return [self._section(uid, "HEADER") for uid in sorted(self._client.search())[-5:]]

    def _section(self, uid: int, name: str) -> bytes:
        return (
            self._client.fetch([uid], [f"BODY.PEEK[{name}]"]).get(uid, {}).get(f"BODY[{name}]".encode())
            or b""
        )

    def close(self) -> None:
        """From the loop: it ends whatever the thread is waiting for."""
        if self._client:
            with suppress(OSError):
                socket.socket.shutdown(self._client.socket(), socket.SHUT_RDWR)
        self._thread.submit(self._release)
        self._thread.shutdown(wait=False)

    def _release(self) -> None:
        if self._client:
            with suppress(OSError):
                self._client.shutdown()


@asynccontextmanager
async def opened(account: Account, count_call: Callable[[], None]) -> AsyncIterator[Mailbox]:
    mailbox = Mailbox(account, count_call)
    try:
        await mailbox.do(mailbox.connect)
        yield mailbox
    finally:
        mailbox.close()
