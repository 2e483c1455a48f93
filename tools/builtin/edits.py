"""Tools that change files. Each only plans its changes; showing and making them is shared."""

import asyncio
import errno
import functools
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any

from tools.base import Assessment, Context, Output, Risk, Tool, ToolError, tool
from tools.builtin import changesets
from tools.builtin.errors import explained
from tools.documents import editing
from tools.documents import patch as patches
from tools.documents.editing import Change
from tools.sandbox.isolated import isolated_if_large
from tools.workspace.base import MAX_FILE_BYTES

MAX_PATCHED_FILES = 200

Plan = Callable[..., Awaitable[Sequence[Change]]]


def edit_tool(everyday: bool = False) -> Callable[[Plan], Tool]:
    def build(plan: Plan) -> Tool:
        @explained
        async def assess(context: Context, **arguments: Any) -> Assessment:
            workspace, changes = await context.workspace(), await plan(context, **arguments)
            protected = any(workspace.is_protected(change.path) for change in changes)
            return Assessment(Risk.MEDIUM, edits_files=True, always_ask=protected, preview=_diff(changes))

        @functools.wraps(plan)
        async def run(context: Context, **arguments: Any) -> Output:
            changes = await plan(context, **arguments)
            # A stop in the middle must not leave half of the changes.
            await asyncio.shield(changesets.make(context, changes))
            return Output("\n".join(map(_summary, changes)), diff=_diff(changes))

        return replace(tool(everyday=everyday, assess=assess)(explained(run)), undo=changesets.undo)

    return build


def _diff(changes: Sequence[Change]) -> str:
    return "".join(change.diff for change in changes)


def _summary(change: Change) -> str:
    if change.new is None:
        return f"Deleted {change.path}."
    return f"{'Created' if change.old is None else 'Changed'} {change.path} ({len(change.new)} bytes)."


def _missing(path: str) -> OSError:
    return FileNotFoundError(errno.ENOENT, "No such file", path)


@edit_tool(everyday=True)
async def write_file(context: Context, path: str, content: str) -> Sequence[Change]:
    """Create or replace a text file."""
    workspace = await context.workspace()
    path = workspace.normalize(path)
    old = await changesets.content(workspace, path)
    return [await isolated_if_large(len(old or b"") + len(content), editing.overwrite, path, old, content)]


@edit_tool(everyday=True)
async def edit_file(
    context: Context, path: str, old_text: str, new_text: str, replace_all: bool = False
) -> Sequence[Change]:
    """Replace exact text in a file. `old_text` must occur once, unless `replace_all`."""
    if not old_text:
        raise ToolError("old_text is empty. To create a file, use write_file.")
    workspace = await context.workspace()
    path = workspace.normalize(path)
    old = await workspace.read(path)
    size = len(old) * (1 + len(new_text) // len(old_text) if replace_all else 1)
    return [await isolated_if_large(size, editing.replace, path, old, old_text, new_text, replace_all)]


@edit_tool()
async def delete_file(context: Context, path: str) -> Sequence[Change]:
    """Delete a file or an empty folder from the workspace."""
    workspace = await context.workspace()
    path = workspace.normalize(path)
    if not (entry := await workspace.stat(path)):
        raise _missing(path)
    if entry.kind != "file" or entry.size > MAX_FILE_BYTES:
        return [Change(path, None, None, f"--- a/{path}\n+++ /dev/null\n")]
    return [await isolated_if_large(entry.size, editing.change, path, await workspace.read(path), None)]


@edit_tool()
async def apply_patch(context: Context, patch: str) -> Sequence[Change]:
    """Add, change, move or delete several files at once with a unified diff. All of it applies, or none."""
    workspace, files = await context.workspace(), patches.parse(patch)
    if len(files) > MAX_PATCHED_FILES:
        raise ToolError(f"A patch may change at most {MAX_PATCHED_FILES} files.")
    before: dict[str, bytes | None] = {}
    after: dict[str, bytes | None] = {}

    async def current(path: str) -> bytes | None:
        if path not in before:
            before[path] = after[path] = await changesets.content(workspace, path)
        if sum(len(data or b"") for data in before.values()) > MAX_FILE_BYTES:
            raise ToolError("The files in this patch are too large together. Split it.")
        return after[path]

    for file in files:
        source = workspace.normalize(file.source) if file.source else None
        target = workspace.normalize(file.target) if file.target else None
        data = await current(source) if source else b""
        if data is None:
            raise _missing(str(source))
        if target and target != source and await current(target) is not None:
            raise ToolError(f"{target} exists already.")
        if file.hunks:
            data = await isolated_if_large(len(data) + len(patch), patches.apply, file, data)
        if source:
            after[source] = None
        if target:
            after[target] = data
    changes = [
        await isolated_if_large(len(old or b"") + len(patch), editing.change, path, old, after[path])
        for path, old in before.items()
        if old != after[path]
    ]
    if not changes:
        raise ToolError("The patch changes nothing.")
    return changes
