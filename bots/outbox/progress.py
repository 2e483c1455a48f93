"""Shows a running turn in the chat: its text as a stream, and its tools as hints. All of it may be lost."""

import asyncio
import logging
import time
import uuid
from contextlib import suppress
from typing import Any

from channels.layers import get_channel_layer
from django.utils.translation import gettext as _

from agents import live
from agents.hooks import hooks
from bots import signals
from bots.formatting.blocks import written
from bots.models import Inbound
from bots.outbox import deliveries, store
from bots.outbox.plan import Planner
from bots.platforms.adapter import Adapter, Limits
from bots.platforms.errors import Permanent, PlatformError, Throttled, persistently
from bots.platforms.messages import Outgoing
from tools.runtime import db

log = logging.getLogger(__name__)

QUIET_SECONDS = 1.0  # an answer that is ready by then is one message, and costs one call
PLACEHOLDER_SECONDS = 0.6  # where nothing else shows that the message arrived
LONGEST_WATCH_SECONDS = 3600
UNCONFIRMED = "unconfirmed"  # in a stream that the chat may or may not show: the key that opens it
_CLOSING_MARGIN = 10
_HINTS_SHOWN = 8
_TIMER_SLACK = 0.05


class Watcher:
    """Follows one conversation until its turn ends or waits."""

    def __init__(
        self, progress: Progress, inbound: Inbound, limits: Limits, *, streams: bool, hints: bool
    ) -> None:
        self._progress, self._adapter = progress, progress.adapter
        self._inbound, self._limits = inbound, limits
        self._streams, self._shows_hints = streams, hints
        self._text = self._shown = ""
        self._hints: list[str] = []
        self._hinted = 0
        self._stream: dict[str, Any] | None = None
        self._waits = False
        self._started = time.monotonic()
        self.ended = asyncio.Event()
        self.task = asyncio.create_task(self._run())

    async def _run(self) -> None:
        listening = asyncio.create_task(self._listen())
        started = self._started
        pause = min(QUIET_SECONDS, PLACEHOLDER_SECONDS) if self._limits.placeholder else QUIET_SECONDS
        try:
            while not await self._ends_within(pause) and time.monotonic() - started < LONGEST_WATCH_SECONDS:
                pause = self._limits.stream_interval
                if self._stream and not self._progress.is_open(self._stream, self._limits, _CLOSING_MARGIN):
                    await self._abandon()
                with suppress(Throttled):
                    await self._show()
            if self._waits:
                await self._abandon()
        except PlatformError as error:
            log.info("The bot %s stopped streaming: %s", self._adapter.link.name, error)
        except Exception:
            log.exception("The bot %s stopped streaming", self._adapter.link.name)
        finally:
            listening.cancel()

    async def _ends_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.ended.wait()
        return self.ended.is_set()

    async def _listen(self) -> None:
        conversation_id = str(self._inbound.conversation_id)
        try:
            async with signals.subscribed(live.conversation_group(conversation_id)) as channel:
                live.send(
                    live.WORKERS, {"type": "repeat", "conversation": conversation_id, "channel": channel}
                )
                while True:
                    signal = await get_channel_layer().receive(channel)
                    if signal["type"] == "live.event":
                        self._note(signal["event"])
                    elif signal.get("channel") == channel:
                        for event in signal["events"]:
                            self._note(event)
        except Exception as error:  # noqa: BLE001 - the answer arrives without the channel layer
            log.warning("Cannot listen to the channel layer: %r", error)
            self.ended.set()

    def _note(self, event: dict[str, Any]) -> None:
        if self.ended.is_set():
            return
        match event["type"]:
            case "delta":
                self._text += event["text"]
            case "reset" | "tool_result":
                self._text = ""
            case "tool_call" if self._streams and (step := hooks.name_step(tool_name=event["tool"])):
                if self._hints[-1:] != [step]:
                    self._hints.append(step)
            case "tool_call" if self._shows_hints:
                self._hints.append(_("Using %s…") % f"`{event['tool']}`")
            case "approval":
                self._waits = True
                self.ended.set()
            case "done" | "error" if not event.get("command"):
                self.ended.set()

    async def _show(self) -> None:
        if not self._streams:
            if self._limits.hints and (fresh := self._hints[self._hinted :]):
                self._hinted += len(fresh)
                await db(deliveries.reply, self._inbound, "\n\n".join(dict.fromkeys(fresh)))
            return
        markdown = "\n\n".join([*self._hints[-_HINTS_SHOWN:], self._text[: self._limits.size]])
        if self._limits.placeholder and time.monotonic() - self._started > PLACEHOLDER_SECONDS - _TIMER_SLACK:
            markdown = markdown or self._shown or _("Working on it…")
        pieces = (
            await asyncio.to_thread(Planner(self._adapter, self._limits).pieces, markdown) if markdown else []
        )
        if not pieces or (text := written(pieces[0])) == self._shown:
            return
        if self._stream:
            await self._adapter.update_stream(self._stream, text)
        else:
            sequence = await db(store.take_sequence, self._inbound.pk, self._limits)
            await self._open(Outgoing(self._inbound.incoming, uuid.uuid4().hex, sequence, pieces[0]))
        self._shown = text

    async def _open(self, start: Outgoing) -> None:
        """The stream is stored before the chat sees it, so that the answer finds it after a crash."""
        stream = {"opened": time.time()} | await self._adapter.prepare_stream(start)
        await self._save_stream(stream | {UNCONFIRMED: start.key})
        try:
            self._stream = stream | {"id": await self._adapter.open_stream(stream, start)}
        except Permanent, Throttled:
            await self._save_stream(None)
            raise
        await self._save_stream(self._stream)

    async def _abandon(self) -> None:
        """Close the stream while the platform still lets us. The answer then comes as a new message."""
        stream, self._stream, self._streams, self._shows_hints = self._stream, None, False, False
        self._hints = []
        if stream:
            await self._save_stream(None)
            await self._progress.close(stream, self._shown)

    async def _save_stream(self, stream: dict[str, Any] | None) -> None:
        await db(lambda: Inbound.objects.filter(pk=self._inbound.pk).update(stream=stream))


class Progress:
    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self._watchers: dict[Any, Watcher] = {}

    def follow(self, inbound: Inbound, *, hints: bool) -> None:
        limits, key = self.adapter.limits(inbound.incoming), inbound.conversation_id
        # Where a plugin rewrites answers before they are sent, a stream would show what it removes.
        streams = bool(limits.stream_seconds) and not hooks.before_sending.get_hookimpls()
        if (streams or hints) and key not in self._watchers:
            self._watchers[key] = Watcher(self, inbound, limits, streams=streams, hints=hints)
            self._watchers[key].task.add_done_callback(lambda _task: self._watchers.pop(key))

    async def settle(self, conversation_id: Any) -> None:
        """Stop following, and wait for an update under way: the answer must be the stream's last word."""
        if watcher := self._watchers.get(conversation_id):
            watcher.ended.set()
            await asyncio.wait([watcher.task])

    def is_open(self, stream: dict[str, Any], limits: Limits, margin: float = 0) -> bool:
        return bool(time.time() - stream["opened"] < limits.stream_seconds - margin)

    async def close(self, stream: dict[str, Any], text: str = "") -> None:
        with suppress(PlatformError):
            await persistently(self.adapter.update_stream, stream, text or "…", last=True)

    async def stop(self) -> None:
        for watcher in (watchers := list(self._watchers.values())):
            watcher.task.cancel()
        await asyncio.gather(*(watcher.task for watcher in watchers), return_exceptions=True)
