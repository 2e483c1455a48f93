"""One request. Its answer, and nothing else, goes to standard output."""

import asyncio
import json
import signal
import sys
from collections.abc import Sequence
from contextlib import aclosing, suppress

from django.utils.translation import gettext as _

from agents.errors import Refused
from bots.terminal.client import Client, Json
from bots.terminal.files import File
from bots.terminal.follower import Follower, Settled, Stored, calls_in
from bots.terminal.text import call_line, harmless

INTERRUPTED = 130


def _note(text: str) -> None:
    print(harmless(text), file=sys.stderr, flush=True)


class OneShot:
    def __init__(self, client: Client, conversation: str, *, may_ask: bool, as_json: bool) -> None:
        self._client, self._conversation = client, conversation
        self._may_ask, self._as_json = may_ask, as_json
        self._follower = Follower(client, conversation)
        self._replies: list[Json] = []

    async def run(self, text: str, files: Sequence[File]) -> int:
        """The exit code."""
        work = asyncio.create_task(self._converse(text, files))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, work.cancel)
        try:
            request = await work
        except asyncio.CancelledError:
            await self._client.stop(self._conversation)
            _note(_("Stopped."))
            return INTERRUPTED
        return self._conclude(request)

    async def _converse(self, text: str, files: Sequence[File]) -> Json:
        request, reached = None, False
        async with aclosing(self._follower.updates()) as updates:
            async for update in updates:
                if request is None:
                    request = await self._client.send(self._conversation, text, files)
                    self._follower.expect()
                elif isinstance(update, Stored) and reached:
                    await self._take(update.message)
                elif isinstance(update, Stored):
                    reached = update.message["id"] == request["id"]
                elif isinstance(update, Settled) and reached and self._follower.state == "idle":
                    break
        assert request
        return request

    async def _take(self, message: Json) -> None:
        if approval := message["approval_details"]:
            if approval["state"] == "pending" and approval["conversation"] == self._conversation:
                await self._decide(approval)
        elif calls := calls_in(message):
            for call in calls:
                _note(f"● {call_line(call)[:200]}")
        elif message["role"] in ("assistant", "notice"):
            self._replies.append(message)
            if message["role"] == "notice" and not message["turn"] and self._follower.state != "idle":
                _note(self._replies.pop()["text"])

    async def _decide(self, approval: Json) -> None:
        choice = await _ask(approval) if self._may_ask else None
        if not self._may_ask:
            _note(_("Declined %(tool)s, which needs approval. See --ask-for-approval.") % approval)
        with suppress(Refused):  # it was decided elsewhere meanwhile
            await self._client.decide(approval, **choice or {"approve": False})

    def _conclude(self, request: Json) -> int:
        of_turns = [message for message in self._replies if message["turn"]]
        last_turn = [message for message in of_turns if message["turn"] == of_turns[-1]["turn"]]
        answers = [message for message in last_turn if message["role"] == "assistant"]
        if request["excluded"] and not of_turns and not self._follower.command_failed:
            answers = self._replies[-1:]  # a slash command's response
        for message in self._replies:
            if message["role"] == "notice" and message not in answers:
                _note(message["text"])
        # A notice after a turn's answer says that it was stopped, or cut short.
        succeeded = bool(answers) and last_turn[-1:] in ([], answers[-1:])
        text = answers[-1]["text"] if answers else ""
        if self._as_json:
            print(json.dumps({"conversation": self._conversation, "ok": succeeded, "text": text}))
        elif text:
            print(harmless(text).rstrip("\n"))
        return 0 if succeeded else 1


async def _ask(approval: Json) -> dict[str, bool] | None:
    # A run that asks nothing does not pay for these.
    from prompt_toolkit import PromptSession
    from prompt_toolkit.output import create_output
    from rich.console import Console

    from bots.terminal import render

    sys.stderr.write(render.Painter("dark", Console(stderr=True)).approval(approval))
    session = PromptSession[str](output=create_output(sys.stderr), interrupt_exception=asyncio.CancelledError)
    with suppress(EOFError):
        question = harmless(render.approval_choices(approval)) + " › "
        return render.read_choice(await session.prompt_async(question, handle_sigint=False))
    return None
