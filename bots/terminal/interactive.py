"""The interactive chat. One prompt stays open throughout; what is finished is printed above it."""

import asyncio
import os
import signal
import sys
import time
from collections.abc import Awaitable, Callable, Collection, Coroutine, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.utils.translation import gettext as _
from prompt_toolkit import ANSI, PromptSession
from prompt_toolkit.application import in_terminal
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import has_completions
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import ColorDepth
from rich.console import Console

from agents.errors import Refused
from agents.models import Mode
from bots.terminal import files, folder, render, sessions
from bots.terminal.client import Client
from bots.terminal.follower import CommandEnded, Follower, Settled, Stored, Writing
from bots.terminal.prompt import History, Menu
from bots.terminal.text import status_line
from bots.terminal.themes import THEMES
from bots.terminal.transcript import Transcript
from tools.runtime import db
from tools.status import Status

REPLAYED = 30
CYCLE = [Mode.DEFAULT.value, Mode.ACCEPT_EDITS.value, Mode.PLAN.value]
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_COLOURS = {"ok": "none", "warning": "yellow", "failed": "red"}


@dataclass(frozen=True)
class Setting:
    folder: str
    theme: str
    may_ask: bool
    secretive: Collection[str]
    doctor: Callable[[], Sequence[Status]]  # it blocks


@dataclass(frozen=True)
class Local:
    description: str
    run: Callable[[str], Awaitable[None]]


class Chat:
    def __init__(self, client: Client, conversation: str, setting: Setting) -> None:
        self._client, self._setting = client, setting
        self._follower = Follower(client, conversation, replay=REPLAYED)
        self._terminal = Console()
        self._theme_file = settings.MOZI_HOME / "terminal.theme"
        saved = self._theme_file.read_text() if self._theme_file.exists() else ""
        theme = setting.theme or (saved if saved in THEMES else "dark")
        self._transcript = Transcript(render.Painter(theme, self._terminal))
        self._actions: asyncio.Queue[Coroutine[Any, Any, None]] = asyncio.Queue()
        self._ready, self._command_ended = asyncio.Event(), asyncio.Event()
        self._attached: list[files.File] = []
        self._echoed = 0  # requests that are on the screen already, and still to be stored
        self._working = False
        self._hint = ""
        self._commands: dict[str, str] = {}
        self._local = {
            "attach": Local(_("Attach a file to the next message"), self._attach),
            "doctor": Local(_("Check this installation"), self._doctor),
            "theme": Local(_("Show or choose the colours"), self._theme),
            "exit": Local(_("Leave"), self._exit),
        }
        self._menu = Menu(self._commands)
        self._prompt = PromptSession[str](
            self._message,
            history=History(settings.MOZI_HOME / "terminal.history", setting.secretive),
            completer=self._menu,
            key_bindings=self._keys(),
            reserve_space_for_menu=6,
            prompt_continuation="  ",
            erase_when_done=True,
            color_depth=ColorDepth.DEPTH_1_BIT if self._terminal.no_color else None,
        )
        self._prompt.default_buffer.accept_handler = self._accept

    @property
    def _paint(self) -> render.Painter:
        return self._transcript.painter

    @property
    def _busy(self) -> bool:
        return self._follower.state != "idle"

    async def run(self, first_request: str = "") -> None:
        listed = (await self._client.request("GET", "/commands?limit=1000"))["items"]
        self._commands |= {command["name"]: command["description"] for command in listed}
        self._commands |= {name: local.description for name, local in self._local.items()}
        place = self._setting.folder or _("your own workspace, because this folder cannot be one")
        sys.stdout.write(self._paint.line(_("Mozi works in %(folder)s") % {"folder": place}, "bold accent"))
        keys = _("/ commands · @ files · Shift+Tab mode · Alt+Enter new line · Ctrl+C stop · Ctrl+D leave")
        print(self._paint.line(keys), flush=True)
        if first_request:
            self._actions.put_nowait(self._submit(first_request))
        for number in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._leave)
        tasks = [
            asyncio.create_task(work) for work in (self._read(), self._follow(), self._act(), self._spin())
        ]
        done, _pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        done.pop().result()
        if self._busy:  # nobody would be watching what it does to the folder
            await self._client.stop(self._follower.conversation)
        await db(sessions.discard_if_unused, self._follower.conversation)

    async def _read(self) -> None:
        with suppress(EOFError):
            await self._prompt.prompt_async(set_exception_handler=False)

    async def _act(self) -> None:
        """One at a time, in the order typed."""
        while True:
            action = await self._actions.get()
            await self._ready.wait()
            self._working = True
            try:
                await action
            except Refused as refusal:
                await self._print(self._paint.line(str(refusal), "red") + "\n")
            self._working = False
            self._prompt.app.invalidate()

    async def _spin(self) -> None:
        while True:
            await asyncio.sleep(0.2)
            if self._working or self._follower.state in ("queued", "running"):
                self._prompt.app.invalidate()

    async def _follow(self) -> None:
        while True:
            output = ""
            async with aclosing(self._follower.updates()) as updates:
                async for update in updates:
                    match update:
                        case Stored(message) if message["role"] == "user" and self._echoed:
                            self._echoed -= 1
                        case Stored(message):
                            output += self._transcript.stored(message)
                        case Writing(text):
                            await self._print(self._transcript.writing(text))
                        case Settled():
                            await self._print(output)
                            output = ""
                            self._ready.set()
                            await self._decline_if_unattended()
                        case CommandEnded(leads_to):
                            moved = leads_to and await self._move(leads_to)
                            self._command_ended.set()
                            if moved:
                                break

    async def _move(self, conversation: str) -> bool:
        try:
            await db(folder.lend, conversation, self._setting.folder)
        except Refused as refusal:
            await self._print(self._paint.line(str(refusal), "red"))
            return False
        self._ready.clear()
        self._follower, self._echoed = Follower(self._client, conversation, replay=REPLAYED), 0
        self._transcript = Transcript(self._paint)
        return True

    async def _decline_if_unattended(self) -> None:
        for approval in [] if self._setting.may_ask else list(self._follower.approvals.values()):
            if approval["conversation"] == self._follower.conversation:
                with suppress(Refused):
                    await self._client.decide(approval, approve=False)

    async def _print(self, text: str) -> None:
        if text:
            async with in_terminal():
                sys.stdout.write(text)
                sys.stdout.flush()
        self._prompt.app.invalidate()

    def _message(self) -> ANSI:
        follower, paint = self._follower, self._paint
        facts = [follower.bot, follower.mode and str(Mode(follower.mode).label), self._hint]
        facts += [f"[{name}]" for name, _data in self._attached]
        if approval := next(iter(follower.approvals.values()), None):
            status = paint.line(render.approval_choices(approval), "bold yellow")
        elif self._busy or self._working:
            spinner = _SPINNER[int(time.monotonic() * 5) % len(_SPINNER)]
            status = paint.line(" · ".join(filter(None, [f"{spinner} " + _("Working"), *facts])))
        else:
            status = paint.line(" · ".join(filter(None, facts)))
        unfinished = self._transcript.unfinished(max(1, self._terminal.height - 10))
        return ANSI(unfinished + status + paint.line("› ", "bold accent").replace("\n", ""))

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()

        @keys.add("c-c")
        @keys.add("<sigint>")
        def interrupt(event: KeyPressEvent) -> None:
            if self._busy or self._working:
                self._actions.put_nowait(self._stop())
            elif event.current_buffer.text:
                event.current_buffer.reset()
            elif self._hint:
                self._leave()
            else:
                self._hint = _("Press Ctrl+C again to leave")

        @keys.add("s-tab", filter=~has_completions)
        def cycle(_event: KeyPressEvent) -> None:
            self._actions.put_nowait(self._next_mode())

        @keys.add("escape", "enter")
        def new_line(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text("\n")

        @keys.add("escape", filter=has_completions)
        def close_menu(event: KeyPressEvent) -> None:
            event.current_buffer.cancel_completion()

        return keys

    def _accept(self, buffer: Buffer) -> bool:
        text, self._hint = buffer.text.strip(), ""
        approval = next(iter(self._follower.approvals.values()), None)
        if approval and (choice := render.read_choice(text)):
            del self._follower.approvals[approval["id"]]
            self._actions.put_nowait(self._client.decide(approval, **choice))
            buffer.text = ""  # or the history would fill with letters
        elif text or self._attached:
            self._actions.put_nowait(self._submit(text))
        return False

    async def _submit(self, text: str) -> None:
        name, _space, arguments = text[1:].partition(" ") if text.startswith(("/", "／")) else ("", "", "")
        name = name.lower()
        if name and name not in self._commands and not arguments:
            begun = [known for known in self._commands if known.startswith(name)]
            name, text = (begun[0], f"/{begun[0]}") if len(begun) == 1 else (name, text)
        await self._print(self._paint.request(text))
        if local := self._local.get({"quit": "exit", "themes": "theme"}.get(name, name)):
            await local.run(arguments.strip())
        elif name in self._commands:
            await self._command(name, text)
        else:
            await self._send(*files.compose(text, [*self._attached, *map(files.load, files.mentioned(text))]))
            self._attached = []

    async def _send(self, text: str, uploads: Sequence[files.File] = ()) -> None:
        follower = self._follower
        self._echoed += 1
        try:
            await self._client.send(follower.conversation, text, uploads)
        except Refused:
            self._echoed -= 1
            raise
        follower.expect()
        follower.look()

    async def _command(self, name: str, text: str) -> None:
        """What is typed next waits for its end, because it may lead to another conversation."""
        self._command_ended.clear()
        await self._send(text)
        with suppress(TimeoutError):  # one that starts a turn has no end of its own
            await asyncio.wait_for(self._command_ended.wait(), 30 if name in ("new", "resume", "fork") else 1)
        if name == "help":
            lines = (f"- `/{known}`: {local.description}" for known, local in self._local.items())
            await self._print(self._paint.markdown("\n".join(lines)))

    async def _stop(self) -> None:
        await self._client.stop(self._follower.conversation)

    async def _next_mode(self) -> None:
        follower = self._follower
        bots = (await self._client.request("GET", "/bots?limit=1000"))["items"]
        permitted = next((bot["modes"] for bot in bots if bot["name"] == follower.bot), CYCLE)
        cycle = [mode for mode in CYCLE if mode in permitted]
        mode = cycle[(cycle.index(follower.mode) + 1) % len(cycle) if follower.mode in cycle else 0]
        await self._client.request("PATCH", f"/conversations/{follower.conversation}", mode=mode)
        follower.mode = mode

    async def _attach(self, name: str) -> None:
        if not name:
            raise Refused(_("Name a file, as in /attach notes.txt."))
        # A file that is dropped on a terminal arrives quoted, or with its spaces escaped.
        dropped = name.strip("'\"").replace("\\ ", " ")
        self._attached.append(files.load(name if os.path.exists(name) else dropped))

    async def _doctor(self, _arguments: str) -> None:
        lines = [
            self._paint.line(status_line(found), _COLOURS[found.level])
            for found in await asyncio.to_thread(self._setting.doctor)
        ]
        await self._print("".join(lines) + "\n")

    async def _theme(self, name: str) -> None:
        words = _("The themes: %(names)s") % {"names": ", ".join(THEMES)}
        if (name := name.lower()) in THEMES:
            self._theme_file.write_text(name)
            self._transcript.painter = render.Painter(name, self._terminal)
            words = _("Theme: %(name)s") % {"name": name}
        await self._print(self._paint.line(words, "accent") + "\n")

    async def _exit(self, _arguments: str) -> None:
        self._leave()

    def _leave(self) -> None:
        if self._prompt.app.is_running and not self._prompt.app.is_done:
            self._prompt.app.exit(exception=EOFError)
