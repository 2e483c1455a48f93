"""Tools that look at a workspace's files."""

import posixpath
from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import Field

from tools.base import Context, Output, OutputFile, Risk, ToolError, tool
from tools.builtin.errors import explained
from tools.documents import images, reader, text
from tools.sandbox.isolated import isolated, isolated_if_large
from tools.workspace.base import Entry, Found, Search

MAX_LISTED = 400
MAX_SENT_BYTES = 50 * 2**20


@tool(risk=Risk.LOW, read_only=True, everyday=True)
@explained
async def read_file(
    context: Context, path: str, offset: int = 1, limit: int = 2000, column: int = 0
) -> Output | str:
    """Read a workspace file (text, CSV, PDF, docx, xlsx, image): `limit` lines from line `offset`."""
    data = await (await context.workspace()).read(path)
    window = max(offset, 1), max(limit, 1), max(column, 0)
    if images.is_image(data):
        picture, extension = await isolated(images.for_model, data)
        name = f"{posixpath.splitext(posixpath.basename(path))[0]}.{extension}"
        return Output(f"The image {path}.", [OutputFile(name, picture)])
    if reader.is_document(data):
        return await isolated(reader.read_page, data, *window)
    return await isolated_if_large(len(data), text.read_page, data, *window)


@tool(risk=Risk.LOW, read_only=True, everyday=True)
@explained
async def list_directory(context: Context, path: str = ".") -> str:
    """List a workspace folder."""
    entries = await (await context.workspace()).entries(path)
    zone = ZoneInfo(context.time_zone)
    lines = [_describe(entry, zone) for entry in entries[:MAX_LISTED]]
    if len(entries) > MAX_LISTED:
        lines.append(f"[{len(entries) - MAX_LISTED} more. Use glob to narrow the list.]")
    return "\n".join(lines) or "(empty)"


def _describe(entry: Entry, zone: ZoneInfo) -> str:
    if entry.kind != "file":
        return f"{entry.name}/" if entry.kind == "folder" else f"{entry.name} (a link or special file)"
    modified = datetime.fromtimestamp(min(max(entry.modified, 0), 2**37), zone)
    return f"{entry.name} ({entry.size} bytes, {modified:%Y-%m-%d %H:%M})"


@tool(risk=Risk.LOW, read_only=True, everyday=True)
@explained
async def glob(context: Context, pattern: str, path: str = ".") -> str:
    """Find files by name, such as *.csv (at any depth) or src/**/*.{c,h}."""
    workspace = await context.workspace()
    if pattern.startswith("/"):
        pattern, path = workspace.normalize(pattern), "."
    return _report(await workspace.search(Search(path, pattern, limit=MAX_LISTED)))


@tool(risk=Risk.LOW, read_only=True, everyday=True)
@explained
async def grep(
    context: Context,
    pattern: str,
    path: str = ".",
    glob: str = "",
    ignore_case: bool = False,
    around: Annotated[int, Field(description="lines of context")] = 0,
) -> str:
    """Search text files for a regular expression."""
    search = Search(path, glob, pattern, ignore_case, min(max(around, 0), 20))
    return _report(await (await context.workspace()).search(search))


def _report(found: Found) -> str:
    lines = list(found.lines) or ["Nothing found."]
    if found.more:
        lines.append("[There is more. Narrow the search.]")
    if found.skipped:
        lines.append(f"[Too large or unreadable, so not searched: {', '.join(found.skipped)}]")
    return "\n".join(lines)


@tool(risk=Risk.LOW, everyday=True)
@explained
async def send_file(context: Context, path: str) -> Output:
    """Send a workspace file or image to the person in this chat."""
    workspace = await context.workspace()
    data = await workspace.read(path, MAX_SENT_BYTES)
    if not data:
        raise ToolError(f"{path} is empty.")
    name = posixpath.basename(workspace.normalize(path))
    return Output(f"Sent {name} ({len(data)} bytes).", [OutputFile(name, data, for_person=True)])
