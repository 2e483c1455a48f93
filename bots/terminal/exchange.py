"""One request, followed until its conversation is idle again."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass

from agents.errors import Refused
from bots.terminal.client import Client, Json
from bots.terminal.files import File
from bots.terminal.follower import Follower, Settled, Stored, Writing, calls_in


@dataclass(frozen=True)
class Outcome:
    ok: bool  # the answer is whole
    text: str
    notices: list[str]  # what Mozi said beside it, such as why the turn failed


class Exchange(ABC):
    def __init__(self, client: Client, conversation: str) -> None:
        self._client, self._conversation = client, conversation
        self._follower = Follower(client, conversation)
        self._replies: list[Json] = []

    @abstractmethod
    def on_text(self, text: str) -> None:
        """All of the current step so far."""

    @abstractmethod
    def on_call(self, call: Json) -> None: ...

    @abstractmethod
    def on_notice(self, text: str) -> None: ...

    @abstractmethod
    async def choose(self, approval: Json) -> dict[str, bool] | None:
        """The arguments of `Client.decide`. None declines."""

    async def converse(self, text: str, files: Sequence[File]) -> Outcome:
        request, reached = None, False
        async with aclosing(self._follower.updates()) as updates:
            async for update in updates:
                if request is None:
                    request = await self._client.send(self._conversation, text, files)
                    self._follower.expect()
                elif isinstance(update, Writing):
                    self.on_text(update.text)
                elif isinstance(update, Stored) and reached:
                    await self._take(update.message)
                elif isinstance(update, Stored):
                    reached = update.message["id"] == request["id"]
                elif isinstance(update, Settled) and reached and self._follower.state == "idle":
                    break
        assert request
        return self._conclude(request)

    async def _take(self, message: Json) -> None:
        if approval := message["approval_details"]:
            if approval["state"] == "pending" and approval["conversation"] == self._conversation:
                choice = await self.choose(approval)
                with suppress(Refused):  # it was decided elsewhere meanwhile
                    await self._client.decide(approval, **choice or {"approve": False})
        elif calls := calls_in(message):
            for call in calls:
                self.on_call(call)
        elif message["role"] == "notice" and not message["turn"] and self._follower.state != "idle":
            self.on_notice(message["text"])
        elif message["role"] in ("assistant", "notice"):
            self._replies.append(message)

    def _conclude(self, request: Json) -> Outcome:
        of_turns = [message for message in self._replies if message["turn"]]
        last_turn = [message for message in of_turns if message["turn"] == of_turns[-1]["turn"]]
        answers = [message for message in last_turn if message["role"] == "assistant"]
        if request["excluded"] and not of_turns and not self._follower.command_failed:
            answers = self._replies[-1:]  # a slash command's response
        return Outcome(
            # A notice after a turn's answer says that it was stopped, or cut short.
            ok=bool(answers) and last_turn[-1:] in ([], answers[-1:]),
            text=answers[-1]["text"] if answers else "",
            notices=[m["text"] for m in self._replies if m["role"] == "notice" and m not in answers],
        )
