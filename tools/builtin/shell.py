"""Tools that run commands."""

import asyncio
from contextlib import suppress
from typing import Any, Literal

from tools.base import Assessment, Context, Output, Risk, ToolError, tool
from tools.builtin import commands
from tools.builtin.errors import explained

MAX_SECONDS = 600
BACKGROUND_SECONDS = 4 * 3600
MAX_COMMAND_BYTES = 120_000  # Linux takes 128 KiB in one argument


async def _assess_command(context: Context, command: str, **_: Any) -> Assessment:
    workspace = await context.workspace()
    if problem := await workspace.shell_problem():
        raise ToolError(f"The shell is off until an admin fixes this: {problem}")
    check_command(command)
    return Assessment(Risk.MEDIUM if workspace.confined else Risk.HIGH)


def check_command(command: str) -> None:
    if not command.strip():
        raise ToolError("The command is empty.")
    if "\0" in command or len(command.encode(errors="replace")) > MAX_COMMAND_BYTES:
        raise ToolError("The command is too long, or holds a NUL. Write it to a file, and run that.")


@tool(everyday=True, timeout=MAX_SECONDS + 10, assess=_assess_command)
@explained
async def bash(context: Context, command: str, timeout: int = 120) -> Output:
    """Run a command in the workspace, in a fresh shell, by default with no network. `python` has pandas,
    openpyxl and matplotlib (Chinese needs no font setting). `timeout`: seconds, up to 600."""
    check_command(command)
    run = await commands.start(context, command, min(max(timeout, 1), MAX_SECONDS))
    run.process.close_input()
    try:
        await asyncio.shield(run.finished)
    finally:
        run.stop("Stopped")
    output = run.take_output().rstrip("\n")
    if run.code == 0 and not run.stopped:
        return Output(output or "(no output)")
    return Output(f"{output}\n[{run.status}]".lstrip("\n"), is_error=True)


async def _assess_process(context: Context, action: str, command: str, **_: Any) -> Assessment:
    if action in ("start", "write"):
        return await _assess_command(context, command if action == "start" else action)
    return Assessment(Risk.LOW, read_only=action != "kill")


@tool(assess=_assess_process, stays_in_worker=True)
@explained
async def process(
    context: Context,
    action: Literal["start", "list", "read", "write", "kill"],
    command: str = "",
    id: str = "",
    input: str = "",
    wait: int = 1,
) -> str:
    """Run long shell commands in the background, for up to 4 hours. `start` takes `command` and gives an id.
    `read` gives new output, waiting up to `wait` seconds (at most 60) for some. `write` sends `input` to
    standard input; end it with a newline."""
    # In a group, a colleague's process is theirs alone to feed or kill.
    own = [run for run in commands.background_in(context.space_id) if run.person_id == context.person_id]
    if action == "list":
        return "\n".join(f"{run.id}: {run.status}: {run.command[:200]}" for run in own) or "No processes."
    if action == "start":
        check_command(command)
        run = await commands.start_in_background(context, command, BACKGROUND_SECONDS)
    elif found := [run for run in own if run.id == id]:
        run = found[0]
    else:
        raise ToolError(f"There is no process {id!r}. It ended long ago, or with the server that ran it.")

    if action == "write":
        await run.process.write(input.encode(errors="replace"))
    if action == "kill":
        run.stop("Killed")
        await asyncio.wait([run.finished], timeout=5)
    if not run.finished.done():
        with suppress(TimeoutError):
            await asyncio.wait_for(run.news.wait(), min(max(wait, 0), 60))
        await asyncio.wait([run.finished], timeout=0.05)  # the rest of a burst of output, or the exit
    return f"{run.take_output().rstrip()}\n[Process {run.id}: {run.status}]".lstrip("\n")
