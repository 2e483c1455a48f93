"""The server's end of a child process."""

import asyncio
import json
import logging
import os
import re
import sys
import uuid
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _

import bots
from bots.platforms.answers import Answers
from bots.platforms.errors import ChatGone, Offline, Permanent, PlatformError, Throttled, Unconfirmed

log = logging.getLogger(__name__)

ANSWER_SECONDS = 150
# whatsmeow's errors arrive as text.
_KINDS = {
    "not connected": Offline,
    "timed out|disconnected before": Unconfirmed,
    r"\b429\b": Throttled,
    "not participating|error 403": ChatGone,
    r"\b40[14]\b": Permanent,
}
_INHERITED = (
    "PATH",
    "LANG",
    "PYTHONPATH",
    "SSL_CERT_FILE",
    "HTTPS_PROXY",
    "https_proxy",
    "NO_PROXY",
    "no_proxy",
)


class ChildProcess:
    def __init__(self, process: Process) -> None:
        self._process, self._answers = process, Answers()
        self._cause = ""
        self.events: asyncio.Queue[dict[str, Any]] = asyncio.Queue()

    async def read(self) -> None:
        """Its last event is "exited"."""
        try:
            await asyncio.gather(self._read_output(), self._read_log())
        finally:
            self._answers.close()
            self.events.put_nowait({"event": "exited", "cause": self._cause})

    async def _read_output(self) -> None:
        assert self._process.stdout
        async for line in self._process.stdout:
            if "id" in (told := json.loads(line)):
                self._answers.give(told["id"], told)
            else:
                self.events.put_nowait(told)

    async def _read_log(self) -> None:
        assert self._process.stderr
        async for line in self._process.stderr:
            if text := line.decode(errors="replace").strip()[:500]:
                log.info("WhatsApp: %s", text)
                self._cause = self._cause if self._cause.startswith("panic") else text

    async def ask(self, action: str, **arguments: str) -> Any:
        key, stdin = uuid.uuid4().hex, self._process.stdin

        async def send() -> None:
            assert stdin
            stdin.write(json.dumps({"id": key, "do": action, "with": arguments}).encode() + b"\n")
            await stdin.drain()

        answer = await self._answers.ask(key, send, ANSWER_SECONDS)
        if error := answer.get("error"):
            kind = next((kind for words, kind in _KINDS.items() if re.search(words, error)), PlatformError)
            raise kind(_("WhatsApp refused: %s") % error)
        return answer["result"]


@asynccontextmanager
async def started(folder: Path) -> AsyncIterator[ChildProcess]:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "bots.platforms.whatsapp.child", str(folder)),
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
        limit=2**24,
        cwd=Path(bots.__file__).parents[1],
        env={name: os.environ[name] for name in _INHERITED if name in os.environ},
        start_new_session=True,  # Ctrl-C is for the server, which still has answers to send
    )
    child = ChildProcess(process)
    reading = asyncio.create_task(child.read())
    try:
        yield child
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        await asyncio.gather(reading, return_exceptions=True)
