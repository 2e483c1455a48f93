"""One request. Its answer, and nothing else, goes to standard output."""

import asyncio
import json
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from django.utils.translation import gettext as _
lazy from prompt_toolkit import PromptSession
lazy from prompt_toolkit.output import create_output
lazy from rich.console import Console

from bots.terminal.client import Client, Json
from bots.terminal.exchange import Exchange
from bots.terminal.files import File
from bots.terminal.text import call_line, harmless
lazy from bots.terminal import render

INTERRUPTED = 130


def _note(text: str) -> None:
    print(harmless(text), file=sys.stderr, flush=True)


class OneShot(Exchange):
    def __init__(self, client: Client, conversation: str, *, may_ask: bool, as_json: bool) -> None:
        super().__init__(client, conversation)
        self._may_ask, self._as_json = may_ask, as_json

    async def run(self, text: str, files: Sequence[File]) -> int:
        """The exit code."""
        work = asyncio.create_task(self.converse(text, files))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, work.cancel)
        try:
            outcome = await work
        except asyncio.CancelledError:
            await self._client.stop(self._conversation)
            _note(_("Stopped."))
            return INTERRUPTED
        for notice in outcome.notices:
            _note(notice)
        if self._as_json:
            print(json.dumps({"conversation": self._conversation, "ok": outcome.ok, "text": outcome.text}))
        elif outcome.text:
            print(harmless(outcome.text).rstrip("\n"))
        return 0 if outcome.ok else 1

    def on_text(self, text: str) -> None:
        """Only a whole answer is printed."""

    def on_call(self, call: Json) -> None:
        _note(f"● {call_line(call)[:200]}")

    def on_notice(self, text: str) -> None:
        _note(text)

    async def choose(self, approval: Json) -> dict[str, bool] | None:
        if self._may_ask:
            return await _ask(approval)
        _note(_("Declined %(tool)s, which needs approval. See --ask-for-approval.") % approval)
        return None


async def _ask(approval: Json) -> dict[str, bool] | None:
    # A run that asks nothing does not pay for these.

    sys.stderr.write(render.Painter("dark", Console(stderr=True)).approval(approval))
    session = PromptSession[str](output=create_output(sys.stderr), interrupt_exception=asyncio.CancelledError)
    with suppress(EOFError):
        question = harmless(render.approval_choices(approval)) + " › "
        return render.read_choice(await session.prompt_async(question, handle_sigint=False))
    return None
