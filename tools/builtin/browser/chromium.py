"""This process's one Chromium, and the profiles that are open in it."""

import asyncio
import importlib
import logging
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from django.conf import settings
from django.utils.translation import gettext as _
lazy from playwright.async_api import Browser, Playwright

from tools.base import ToolError
from tools.builtin.browser.session import Session
from tools.net import proxy

IDLE_SECONDS = 600
MAX_SESSIONS = 8

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_FLAGS = (
    # Chromium resolves no name and sends no UDP itself, so nothing can go round the proxy.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    # It would describe every form to Google. Port 1 is one that Chromium never connects to.
    "--autofill-server-url=http://127.0.0.1:1/",
)

log = logging.getLogger(__name__)


def program() -> str | None:
    names = [settings.CHROMIUM] if settings.CHROMIUM else _PROGRAMS
    return next(filter(None, map(shutil.which, names)), None)


def missing() -> str:
    if settings.CHROMIUM:
        return _("MOZI_CHROMIUM names no program that can be run. An admin can correct it, or remove it.")
    return _(
        "Chromium is not installed. An admin can run “sudo apt-get install chromium” on the server, "
        "install Google Chrome, or set MOZI_CHROMIUM to the program's path."
    )


class Chromium:
    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._playwright: Playwright | None = None
        self._browser: Browser | None = None
        self._sessions: dict[tuple[int, str], Session] = {}  # the least recently used first
        self._reaper: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def session(self, space_id: int, profile: str) -> AsyncIterator[Session]:
        # Shielded, so that a stop during the launch leaves no browser that nothing will close.
        session = await asyncio.shield(self._open(space_id, profile))
        async with session.lock:
            try:
                yield session
            finally:
                session.touch()

    async def _open(self, space_id: int, profile: str) -> Session:
        async with self._lock:
            if not self._reaper or self._reaper.done():
                self._reaper = asyncio.create_task(self._close_when_idle())
            if not (self._browser and self._browser.is_connected()):
                self._sessions.clear()
                self._browser = await self._launch()
            session = self._sessions.pop((space_id, profile), None)
            if not session or session.closed:
                await self._make_room()
                state = settings.MOZI_HOME / "browser" / str(space_id) / f"{profile}.json"
                session = await Session.open(self._browser, (await proxy.running()).url, state)
            self._sessions[space_id, profile] = session
            session.touch()
            return session

    async def _launch(self) -> Browser:
        if not (path := program()):
            raise ToolError(missing())
        api = await asyncio.to_thread(importlib.import_module, "playwright.async_api")
        playwright: Playwright = self._playwright or await api.async_playwright().start()
        self._playwright = playwright
        try:
            return await playwright.chromium.launch(
                executable_path=path,
                args=_FLAGS,
                env={"PATH": os.defpath, "LANG": "C.UTF-8"},
                # Pages get the guard as their proxy. Chromium's own calls home get one that does not exist.
                proxy={"server": "http://nowhere.invalid"},
                chromium_sandbox=os.geteuid() != 0 and settings.CHROMIUM_SANDBOX,  # it refuses root
                handle_sigint=False,
                handle_sigterm=False,
            )
        except api.Error as error:
            log.error("Chromium did not start: %s", error)
            raise ToolError("Chromium did not start. An admin can find the cause in the log.") from None

    @classmethod
    async def check(cls) -> str:
        """Start a browser apart from the one in use, and return its version. Raises ToolError."""
        trial = cls()
        try:
            trial._browser = await trial._launch()
            return trial._browser.version
        finally:
            await trial._quit()

    async def _make_room(self) -> None:
        if len(self._sessions) >= MAX_SESSIONS:
            unused = [key for key, session in self._sessions.items() if not session.lock.locked()]
            if not unused:
                raise ToolError("Every browser is in use. Try again shortly.")
            await self._sessions.pop(unused[0]).close()

    async def _close_when_idle(self) -> None:
        while True:
            await asyncio.sleep(IDLE_SECONDS / 10)
            async with self._lock:
                for key, session in list(self._sessions.items()):
                    if session.idle_seconds > IDLE_SECONDS and not session.lock.locked():
                        await self._sessions.pop(key).close()
                if not self._sessions:
                    return await self._quit()

    async def serve(self) -> None:
        """Runs as long as the worker, and takes the browser with it."""
        try:
            await asyncio.Event().wait()
        finally:
            async with self._lock:
                if self._reaper:
                    self._reaper.cancel()
                await self._quit()

    async def _quit(self) -> None:
        browser, playwright, self._browser, self._playwright = self._browser, self._playwright, None, None
        await asyncio.gather(*(session.close() for session in self._sessions.values()))
        self._sessions.clear()
        if browser:
            await browser.close()
        if playwright:
            await playwright.stop()


chromium = Chromium()
