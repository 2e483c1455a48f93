"""A board's files, for a conversation whose ordinary file tools are local."""

import asyncio
import hashlib
import posixpath
from collections.abc import Awaitable, Callable
from typing import Any, cast

from agents.turns.calls import turn_of
from agents.workspaces import space_workspace
from boards import gate
from boards.toolset.common import BoardName
from tools.base import Assessment, Context, Output, Risk, ToolError, tool
from tools.builtin import files
from tools.builtin.errors import explained
from tools.workspace.base import Workspace
from tools.workspace.local import LocalWorkspace


class _Elsewhere:
    """A context with another workspace, so that the ordinary tools do the work."""

    def __init__(self, context: Context, workspace: Callable[[], Awaitable[Workspace]]) -> None:
        self._context, self.workspace = context, workspace

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


def _on_board(context: Context, board: str) -> Context:
    return cast(Context, _Elsewhere(context, lambda: gate.place_of(context, board)))


def _local(context: Context) -> LocalWorkspace:
    return space_workspace(context.space_id, turn_of(context).profile.agent)


@explained
async def _assess_reading(context: Context, path: str, board: str, **_: Any) -> Assessment:
    return await gate.reading(
        context, await gate.place_of(context, board), path, Assessment(Risk.LOW, read_only=True)
    )


@tool(risk=Risk.LOW, read_only=True, assess=_assess_reading)
async def device_file_read(
    context: Context, path: str, offset: int = 1, limit: int = 2000, column: int = 0, board: BoardName = ""
) -> Output | str:
    """Read a file on a board: `limit` lines from line `offset`."""
    arguments = {"path": path, "offset": offset, "limit": limit, "column": column}
    return await files.read_file.run(_on_board(context, board), arguments)


@tool(risk=Risk.LOW, read_only=True, assess=_assess_reading)
async def device_file_list(context: Context, path: str = ".", board: BoardName = "") -> Output | str:
    """List a folder on a board."""
    return await files.list_directory.run(_on_board(context, board), {"path": path})


async def _download_path(context: Context, path: str, to: str, board: str) -> str:
    place, local = await gate.place_of(context, board), _local(context)
    folder = to or f"downloads/{place.device.name}/"
    target = local.normalize(
        folder + posixpath.basename(place.normalize(path)) if folder.endswith("/") else to
    )
    if local.is_protected(target):
        raise ToolError(f"{target} is loaded into later prompts. Download to another path.")
    return target


@explained
async def _assess_download(context: Context, path: str, to: str, board: str) -> Assessment:
    target = await _download_path(context, path, to, board)
    usual = Assessment(Risk.LOW)
    if await _local(context).stat(target):
        usual = Assessment(Risk.MEDIUM, edits_files=True, preview=f"Replace {target} in the workspace")
    return await gate.reading(context, await gate.place_of(context, board), path, usual)


@tool(assess=_assess_download, timeout=600)
@explained
async def device_download(context: Context, path: str, to: str = "", board: BoardName = "") -> str:
    """Copy a file (up to 100 MB) from a board into the workspace, by default under downloads/."""
    place, target = await gate.place_of(context, board), await _download_path(context, path, to, board)
    await _local(context).write(target, data := await place.read(path))
    return f"Copied {path} from {place.device.name} to {target} ({len(data)} bytes)."


def _upload_path(path: str, to: str) -> str:
    return to + posixpath.basename(path) if to.endswith("/") else to


@explained
async def _assess_upload(context: Context, path: str, to: str, board: str) -> Assessment:
    place = await gate.place_of(context, board)
    place.upload = await _local(context).read(path)
    real, protected = await place.locate(_upload_path(path, to))
    digest = await asyncio.to_thread(lambda: hashlib.sha256(place.upload).hexdigest())
    what = f"Write {real}{' (protected)' * protected}: {len(place.upload)} bytes, SHA-256 {digest}"
    question = gate.change(context, place.device, what)
    place.may_change, place.unlocked = True, {real}
    return question


@tool(risk=Risk.HIGH, assess=_assess_upload, timeout=600)
@explained
async def device_upload(context: Context, path: str, to: str, board: BoardName = "") -> str:
    """Copy a workspace file (up to 100 MB) to the path `to` on a board. End `to` with / for a folder."""
    place, target = await gate.place_of(context, board), _upload_path(path, to)
    await place.write(target, place.upload)
    return f"Copied {path} to {target} on {place.device.name} ({len(place.upload)} bytes)."
