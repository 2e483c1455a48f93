"""One claimed turn: the loop's host, which stores each step under its claim."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import cast

from django.utils.translation import gettext as _

from agents import loop, model_calls
from agents.conversations import append, check_access, post
from agents.errors import Refused
from agents.failures import explain
from agents.hooks import hooks
from agents.live import Stream
from agents.models import Conversation, Role, Turn
from agents.models.people import current_person
from agents.profile import profile_of
from agents.transcript import Entry, ToolCall, context_part, text_part
from agents.turns import history, lifecycle
from agents.turns.calls import Call
from agents.turns.claim import Claim
from agents.turns.options import Options
from agents.wires.types import Failure, ModelError, Reply, Request, Target
from tools.hooks import collect
from tools.runtime import db

log = logging.getLogger(__name__)


class ActiveTurn:
    def __init__(self, conversation: Conversation, turn: Turn) -> None:
        """Made on a database thread; everything async then runs on the loop."""
        self.claim = Claim(conversation.pk, turn.pk, turn.claims)
        self.conversation = conversation
        self.options = cast(Options, turn.options)
        self.steps = turn.steps
        self.profile = profile_of(conversation.agent_id)
        self.person = current_person(conversation.person_id)
        self.entries, self._may_have_company = history.load(conversation)
        self.stream = Stream(conversation.pk, turn.pk)
        self.language = self.person.language or conversation.state.get("language", "")
        self.answered = False
        self._unstored_context: list[Entry] = []

    async def write[T](self, change: Callable[[Conversation, Turn], T]) -> T:
        """Run a function in a transaction under the claim. Raises ClaimLost."""

        def transact() -> T:
            with self.claim.held() as (conversation, turn):
                self.conversation = conversation
                return change(conversation, turn)

        self.stream.flush()
        return await db(transact)

    def add_context(self, text: str) -> None:
        """Show the model something from this step on. It is stored with the step's reply."""
        entry = Entry("user", [context_part(f"<context>\n{text}\n</context>")])
        if entry not in self._unstored_context:
            self.entries.append(entry)
            self._unstored_context.append(entry)

    def reload(self, conversation: Conversation) -> None:
        """Read the history again, after a `write` has changed it. Call it in that write."""
        self.entries = history.load(conversation)[0] + self._unstored_context

    async def run(self) -> None:
        """Take the turn to an ending, or to where it waits."""
        if self.claim.number > 1:
            self.stream.emit({"type": "reset"})
        deadline = self.options.get("deadline")
        limits = (deadline and deadline - time.time(), self.options.get("time_limit"))
        try:
            async with asyncio.timeout(min(filter(None, limits), default=None)) as limit:
                outcome = await loop.run(self, self.stream.emit)
        except TimeoutError:
            if not limit.expired():
                raise
            await self.fail(_("This took longer than its time limit, and was stopped."))
        except ModelError as error:
            log.warning("Turn %d failed: %s", self.claim.turn_id, error)
            await self.fail(explain(error), leave_out=error.kind in (Failure.FILTERED, Failure.OVERFLOW))
        except Refused as refusal:
            await self.fail(str(refusal))
        else:
            await self._conclude(outcome)

    async def _conclude(self, outcome: Reply | loop.Pause) -> None:
        match outcome:
            case loop.Pause.WAITING:
                await self.write(lifecycle.wait)
            case loop.Pause.STEP_CAP:
                await self.fail(_("I reached the cap of %d steps. Say “continue” to go on.") % self.steps)
            case loop.Pause.LOOPING:
                await self.fail(_("The same tool call kept failing, so I paused. Say “continue” to go on."))
            case Reply(entry=answer, truncated=truncated) as reply:
                note = (
                    _("The answer reached the output cap. Say “continue” for the rest.") if truncated else ""
                )

                def finish(conversation: Conversation, turn: Turn) -> None:
                    self._record_step(conversation, turn, reply)
                    lifecycle.finish(conversation, turn, answer, note=note)

                await self.write(finish)
                self.answered = True

    async def fail(self, reason: str, *, leave_out: bool = False) -> None:
        def end(conversation: Conversation, turn: Turn) -> None:
            if leave_out:
                history.leave_out(conversation, history.span_of(conversation, turn.pk))
            lifecycle.fail(conversation, turn, reason)

        await self.write(end)

    async def cancel(self) -> None:
        partial = self.stream.text
        written = Entry("assistant", [text_part(partial + self.stream.thinking)])
        usage = model_calls.estimate(self.request(), written) if written.parts != [text_part("")] else None

        def end(conversation: Conversation, turn: Turn) -> None:
            if usage:
                self._record_step(conversation, turn, Reply(written, self.targets[0], usage))
            lifecycle.cancel(conversation, turn, partial)

        await self.write(end)

    @property
    def steps_left(self) -> int:
        cap = self.profile.agent.max_steps
        return min(cap, self.options.get("max_steps", cap)) - self.steps

    @property
    def targets(self) -> list[Target]:
        return self.profile.targets_from(self.options.get("model") or self.conversation.model)

    def request(self) -> Request:
        """The next model call, as things stand."""
        agent, options = self.profile.agent, self.options
        offer = self.profile.offer(collect("offered_tools", conversation=self.conversation))
        tools = offer.schemas
        if callers := options.get("client_tools"):
            names = {schema["name"] for schema in callers}
            tools = [*(schema for schema in tools if schema["name"] not in names), *callers]
        return Request(
            system="\n\n".join(filter(None, (self.profile.system, options.get("instructions")))),
            entries=self.entries,
            tools=tools,
            temperature=options.get("temperature", agent.temperature),
            max_output_tokens=min(
                filter(None, (options.get("max_output_tokens"), agent.max_output_tokens)), default=None
            ),
            reasoning_effort=agent.reasoning_effort,
            epoch=f"{offer.digest}.{self.conversation.epoch}",
        )

    async def ask_model(self) -> Reply:
        if self._may_have_company or not self.profile.admits(self.person):
            await self.write(self._catch_up)
        self._may_have_company = True
        while True:
            for preparation in hooks.before_step(turn=self):
                await preparation
            request = self.request()
            if await hooks.make_room(turn=self, request=request, overflow=None):
                continue
            try:
                return await self._complete(request)
            except ModelError as error:
                if error.kind in (Failure.FILTERED, Failure.REJECTED):
                    return await self._without_refused_history(error)
                if error.kind != Failure.OVERFLOW or not await hooks.make_room(
                    turn=self, request=self.request(), overflow=error
                ):
                    raise

    async def _complete(self, request: Request) -> Reply:
        request.entries = await history.with_pictures(request.entries)
        return await model_calls.call(self.profile, self.person.pk, self.targets, request, self.stream.emit)

    async def _without_refused_history(self, error: ModelError) -> Reply:
        """History is given up only once a call without it has shown that it was the cause."""
        for positions in await db(history.suspects, self.conversation, self.claim.turn_id):
            entries, _waiting = await db(history.load, self.conversation, positions)
            with suppress(ModelError):
                reply = await self._complete(replace(self.request(), entries=entries, epoch=str(positions)))
                break
        else:
            raise error

        def give_up(conversation: Conversation, _turn: Turn) -> None:
            history.leave_out(conversation, positions)
            post(
                conversation.pk,
                _("The provider refuses some earlier messages, so the bot no longer sees them."),
            )
            self.reload(conversation)

        await self.write(give_up)
        return reply

    def _catch_up(self, conversation: Conversation, turn: Turn) -> None:
        check_access(conversation.agent_id, conversation.person_id)
        self.entries += [history.entry(m.role, m.parts) for m in lifecycle.take_waiting(conversation, turn)]

    def _record_step(self, conversation: Conversation, turn: Turn, reply: Reply) -> None:
        for entry in self._unstored_context:
            append(conversation, Role.CONTEXT, entry.parts, turn=turn)
        self._unstored_context = []
        self.steps = turn.steps = turn.steps + 1
        model_calls.book(reply, self.profile, conversation, self.options.get("purpose", "turn"), turn.pk)

    async def store_step(self, reply: Reply) -> None:
        def store(conversation: Conversation, turn: Turn) -> None:
            self._record_step(conversation, turn, reply)
            append(conversation, Role.ASSISTANT, reply.entry.parts, turn=turn, replay=reply.entry.replay)
            lifecycle.move(turn, steps=turn.steps, crashes=0)

        await self.write(store)
        self.entries.append(reply.entry)

    async def store_results(self, results: Sequence[Entry]) -> None:
        def store(conversation: Conversation, turn: Turn) -> None:
            for result in results:
                append(conversation, Role.TOOL, result.parts, turn=turn)
            if turn.crashes:
                lifecycle.move(turn, crashes=0)

        if results:
            await self.write(store)
            self.entries += results

    def is_read_only(self, call: ToolCall) -> bool:
        return call["name"] in self.profile.tools and self.profile.tools[call["name"]].read_only

    def is_callers(self, call: ToolCall) -> bool:
        return any(schema["name"] == call["name"] for schema in self.options.get("client_tools", ()))

    async def run_call(self, call: ToolCall) -> Entry | None:
        return await Call(self, call).run()
