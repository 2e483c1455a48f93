"""The browser tool's actions."""

import asyncio
import posixpath
import re
import secrets
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import Field
lazy from playwright.async_api import Error, Locator, Page

from tools.base import Assessment, Context, Output, OutputFile, Risk, ToolError, tool
from tools.builtin.browser.chromium import chromium
from tools.builtin.browser.session import Session
from tools.builtin.errors import explained
from tools.documents.text import page_of
from tools.net import guard, proxy
from tools.workspace.base import MAX_FILE_BYTES

ACTION_SECONDS = 90

Action = Literal[
    "navigate", "back", "snapshot", "click", "type", "press", "select", "scroll",
    "tabs", "new_tab", "switch_tab", "close_tab", "screenshot", "download", "close",
]  # fmt: skip

_READING = ("snapshot", "tabs", "scroll", "switch_tab")
_HARMLESS = ("screenshot", "close_tab", "close")


async def _assess(context: Context, action: Action, **_: Any) -> Assessment:
    risk = Risk.LOW if action in (*_READING, *_HARMLESS) else Risk.MEDIUM
    return Assessment(risk, read_only=action in ("snapshot", "tabs"))


@tool(assess=_assess, stays_in_worker=True, gives_links=True)
@explained
async def browser(
    context: Context,
    action: Action,
    url: str = "",
    ref: Annotated[str, Field(description="an element of the last snapshot, such as e12")] = "",
    text: Annotated[
        str, Field(description="to type, the option to select, the key to press, or up/down")
    ] = "",
    submit: Annotated[bool, Field(description="press Enter after typing")] = False,
    confirm: Annotated[bool, Field(description="accept a confirmation dialog")] = False,
    tab: int = 0,
    offset: Annotated[int, Field(description="the snapshot's first line")] = 1,
    column: int = 0,
    profile: Annotated[
        str, Field(pattern=r"^[\w-]{1,40}$", description="each keeps its own logins")
    ] = "default",
) -> Output | str:
    """Drive a real browser, for pages that need JavaScript, a login or clicks. An action returns a snapshot
    of the page, whose elements have refs. `download` takes a ref or a url; downloads and screenshots are
    saved in the workspace."""
    if action in ("navigate", "new_tab") or (action == "download" and not ref):
        address = guard.web_address(url if "://" in url else f"https://{url}")
        await guard.resolve(address.raw_host or "", address.port or 0)  # to say why; the proxy enforces it
        url = str(address)
    async with chromium.session(context.space_id, profile) as session:
        session.accept_dialogs = confirm
        session.requests.clear()
        try:
            async with asyncio.timeout(ACTION_SECONDS):
                match action:
                    case "close":
                        await session.close()
                        return "The browser is closed. Its logins are kept."
                    case "screenshot":
                        return await _screenshot(context, session, ref)
                    case "download":
                        return await _download(context, session, ref, url)
                    case "tabs" | "switch_tab" | "close_tab":
                        await _manage_tabs(session, action, tab)
                        if action != "switch_tab":
                            return await _list_tabs(session)
                    case "navigate" | "new_tab":
                        await _navigate(session, url, action == "new_tab")
                    case "back" | "click" | "type" | "press" | "select" | "scroll":
                        await _interact(session.page, action, ref, text, submit)
                if action != "snapshot":
                    await _settle(session)
                snapshot = await _snapshot(session, max(offset, 1), max(column, 0))
                if action not in _READING:
                    await session.save_cookies()
                return snapshot
        except Error as error:
            raise ToolError(_cause(error.message)) from None
        except TimeoutError:
            await session.close()
            raise ToolError("The page stopped answering, so the browser was closed.") from None
        finally:
            session.accept_dialogs = False


def _cause(message: str) -> str:
    if "ERR_TUNNEL_CONNECTION_FAILED" in message:
        return "The address, or one that it redirects to, is private or could not be reached."
    return f"The browser failed: {message.splitlines()[0].partition(' at http')[0][:300]}"


async def _element(page: Page, ref: str) -> Locator:
    if not re.fullmatch(r"(f\d+)?e\d+", ref):
        raise ToolError("Give `ref`: an element of the last snapshot, such as e12.")
    element = page.locator(f"aria-ref={ref}")
    if not await element.count():
        raise ToolError(f"{ref} is not on the page any more. Take a new snapshot.")
    return element


async def _navigate(session: Session, url: str, in_new_tab: bool) -> None:
    page = await session.context.new_page() if in_new_tab or not session.context.pages else session.page
    try:
        response = await page.goto(url, wait_until="domcontentloaded")
    except Error as error:
        if "net::ERR_" in error.message and "ERR_ABORTED" not in error.message:
            with suppress(Error):  # or Chromium's error page would interrupt the next navigation
                await page.wait_for_event("load", timeout=2000)
        raise
    if response and (refusal := response.headers.get(proxy.ERROR_HEADER)):
        raise ToolError(refusal[:200])
    if response and not response.ok:
        session.note(f"The site answered with HTTP {response.status}.")


async def _interact(page: Page, action: str, ref: str, text: str, submit: bool) -> None:
    if action == "back":
        await page.go_back(wait_until="commit")
    elif action == "scroll" and not ref:
        await page.mouse.move(640, 360)
        await page.mouse.wheel(0, -600 if text == "up" else 600)
    elif action == "press" and not ref:
        await page.keyboard.press(text)
    else:
        element = await _element(page, ref)
        if action == "click":
            await element.click()
        elif action == "select":
            await element.select_option(text)
        elif action == "press":
            await element.press(text)
        elif action == "scroll":
            await element.scroll_into_view_if_needed()
        else:
            await element.fill(text)
            if submit:
                await element.press("Enter")


async def _manage_tabs(session: Session, action: str, number: int) -> None:
    if action == "tabs":
        return
    if not 0 <= number <= len(pages := session.context.pages):
        raise ToolError(f"There is no tab {number}: {len(pages)} are open.")
    page = pages[number - 1] if number else session.page
    if action == "close_tab":
        await page.close()
    else:
        session.current = page


async def _list_tabs(session: Session) -> str:
    lines = [
        f"{number}. {(await page.title())[:200]} {page.url[:2000]}{' (current)' if page is session.page else ''}"
        for number, page in enumerate(session.context.pages, 1)
    ]
    return "\n".join(lines) or "No tabs are open."


async def _settle(session: Session) -> None:
    """Give scripts a moment to draw, without waiting on a page that never stops loading."""
    await asyncio.sleep(0.2)
    with suppress(Error, TimeoutError):
        async with asyncio.timeout(3):
            while session.requests:
                await asyncio.sleep(0.05)
            await session.page.wait_for_load_state("domcontentloaded")


async def _snapshot(session: Session, offset: int, column: int) -> str:
    page = session.page
    try:  # A frame that never loads is waited for until the time is up, and then left out.
        tree = await page.aria_snapshot(mode="ai", timeout=1500)
    except Error:
        tree = await page.aria_snapshot(mode="ai", timeout=20_000)
    notes, session.notes = session.notes, []
    if (tabs := len(session.context.pages)) > 1:
        notes.append(f"Tab {session.context.pages.index(page) + 1} of {tabs}.")
    return "\n".join(
        [(await page.title())[:200], page.url[:2000], *notes, page_of(tree, offset, column=column)]
    )


async def _screenshot(context: Context, session: Session, ref: str) -> Output:
    picture = await (await _element(session.page, ref) if ref else session.page).screenshot()
    path = f"screenshots/{secrets.token_hex(4)}.png"
    await (await context.workspace()).write(path, picture)
    return Output(f"Saved as {path}.", [OutputFile(posixpath.basename(path), picture)])


async def _download(context: Context, session: Session, ref: str, url: str) -> str:
    session.awaited_download = started = asyncio.get_running_loop().create_future()
    try:
        if ref:
            await (await _element(session.page, ref)).click()
        else:
            try:
                await _navigate(session, url, in_new_tab=False)
            except Error as error:
                if not any(sign in error.message for sign in ("Download is starting", "ERR_ABORTED")):
                    raise
            else:
                raise ToolError("That address is a page, not a download. It is open now.")
        await asyncio.wait([started], timeout=20)
    finally:
        started.cancel()
    if started.cancelled():
        raise ToolError("No download started.")
    download = started.result()
    try:
        file = await download.path()
        if file.stat().st_size > MAX_FILE_BYTES:
            raise ToolError(f"The file is larger than {MAX_FILE_BYTES // 2**20} MB.")
        data = await asyncio.to_thread(file.read_bytes)
    finally:
        with suppress(Error):
            await download.cancel()
            await download.delete()
    workspace = await context.workspace()
    name = re.sub(r"[^\w.-]+", "_", download.suggested_filename)[-70:].lstrip(".") or "file"
    path = f"downloads/{name}"
    if await workspace.stat(path):
        path = f"downloads/{secrets.token_hex(3)}-{name}"
    await workspace.write(path, data)
    return f"Saved as {path} ({len(data)} bytes)."
