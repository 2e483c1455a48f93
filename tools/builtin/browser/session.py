"""One open profile of one space: its tabs, and the logins that outlast them."""

import asyncio
import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

lazy from playwright.async_api import Browser, BrowserContext, Dialog, Download, Error, Page, Request

from tools.base import ToolError
from tools.workspace.folder import Folder

MAX_TABS = 10
MAX_PROFILES = 20
ACTION_MILLISECONDS = 10_000
LOAD_MILLISECONDS = 30_000


class Session:
    def __init__(self, context: BrowserContext, file: Path, saved: Any) -> None:
        self.context, self._file, self._saved = context, file, saved
        self.lock = asyncio.Lock()
        self.closed = False
        self.current: Page | None = None
        self.notes: list[str] = []  # what happened beside the page, for the next result
        self.requests: set[Request] = set()  # begun during this action, and not finished
        self.accept_dialogs = False
        self.awaited_download: asyncio.Future[Download] | None = None
        self.touch()
        context.set_default_timeout(ACTION_MILLISECONDS)
        context.set_default_navigation_timeout(LOAD_MILLISECONDS)
        context.on("request", lambda request: self.requests.add(request))
        context.on("requestfinished", lambda request: self.requests.discard(request))
        context.on("requestfailed", lambda request: self.requests.discard(request))
        context.on("page", self._on_page)
        context.on("dialog", self._on_dialog)

    @classmethod
    async def open(cls, browser: Browser, proxy_url: str, file: Path) -> Session:
        if not file.exists() and len(list(file.parent.glob("*.json"))) >= MAX_PROFILES:
            raise ToolError(f"There are {MAX_PROFILES} browser profiles already. Use one of them.")
        saved: Any = json.loads(await asyncio.to_thread(file.read_bytes)) if file.exists() else {}
        context = await browser.new_context(
            proxy={"server": proxy_url, "bypass": "<-loopback>"},  # Chromium's way to say: no exceptions
            storage_state=saved or None,
        )
        return cls(context, file, saved)

    def touch(self) -> None:
        self._used = time.monotonic()

    @property
    def idle_seconds(self) -> float:
        return time.monotonic() - self._used

    @property
    def page(self) -> Page:
        if not self.context.pages:
            raise ToolError("No page is open: an idle or restarted browser loses its tabs. Navigate first.")
        if not self.current or self.current.is_closed():
            self.current = self.context.pages[-1]
        return self.current

    def note(self, text: str) -> None:
        self.notes = [*self.notes[-4:], text[:500]]

    async def _on_page(self, page: Page) -> None:
        if len(self.context.pages) > MAX_TABS:
            self.note(f"A new tab was closed: {MAX_TABS} are open already.")
            await page.close()
        else:
            self.current = page
            page.on("download", self._on_download)

    async def _on_dialog(self, dialog: Dialog) -> None:
        accept = self.accept_dialogs or dialog.type in ("alert", "beforeunload")
        outcome = "accepted" if accept else "dismissed (repeat with confirm=true to accept it)"
        self.note(f"A dialog was {outcome}: {dialog.message}")
        await (dialog.accept() if accept else dialog.dismiss())

    async def _on_download(self, download: Download) -> None:
        if self.awaited_download and not self.awaited_download.done():
            self.awaited_download.set_result(download)
        else:
            self.note("The page offered a file. Use the download action to keep it.")
            await download.cancel()

    async def save_cookies(self) -> None:
        """Cheap enough for every action. Sites' own storage is read by opening each, so it waits for `close`."""
        await self._save({**self._saved, "cookies": await self.context.cookies()})

    async def _save(self, state: Any) -> None:
        if state != self._saved:
            await asyncio.to_thread(
                Folder(self._file.parent).write, self._file.name, json.dumps(state).encode()
            )
            self._saved = state

    async def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        with suppress(Error, TimeoutError):  # a page that has crashed or hangs
            await self._save(await asyncio.wait_for(self.context.storage_state(indexed_db=True), 10))
        with suppress(Error):
            await self.context.close()
