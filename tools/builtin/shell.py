"""Tools that run commands."""

import asyncio
from contextlib import suppress
from typing import Any, Literal

from tools.base import Assessment, Context, Output, Risk, ToolError, tool
from tools.builtin import jobs
from tools.builtin.errors import explained

MAX_SECONDS = 600
BACKGROUND_SECONDS = 4 * 3600
MAX_COMMAND_BYTES = 120_000  # Linux takes 128 KiB in one argument


async def _assess_command(context: Context, command: str, **_: Any) -> Assessment:
    workspace = await context.workspace()
    if problem := await workspace.shell_problem():
        raise ToolError(f"The shell is off until an admin fixes this: {problem}")
    _check(command)
    return Assessment(Risk.MEDIUM if workspace.confined else Risk.HIGH)


def _check(command: str) -> None:
    if not command.strip():
        raise ToolError("The command is empty.")
    if "\0" in command or len(command.encode(errors="replace")) > MAX_COMMAND_BYTES:
        raise ToolError("The command is too long, or holds a NUL. Write it to a file, and run that.")


@tool(everyday=True, timeout=MAX_SECONDS + 10, assess=_assess_command)
@explained
async def bash(context: Context, command: str, timeout: int = 120) -> Output:
    """Run a command in the workspace, in a fresh shell, by default with no network. `python` has pandas,
    openpyxl and matplotlib (Chinese needs no font setting). `timeout`: seconds, up to 600."""
    _check(command)
    job = await jobs.start(context, command, min(max(timeout, 1), MAX_SECONDS))
    job.process.close_input()
    try:
        await asyncio.shield(job.finished)
    finally:
        job.stop("Stopped")
    output = job.take_output().rstrip("\n")
    if job.code == 0 and not job.stopped:
        return Output(output or "(no output)")
    return Output(f"{output}\n[{job.status}]".lstrip("\n"), is_error=True)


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
    own = [job for job in jobs.of_space(context.space_id) if job.person_id == context.person_id]
    if action == "list":
        return "\n".join(f"{job.id}: {job.status}: {job.command[:200]}" for job in own) or "No processes."
    if action == "start":
        _check(command)
        job = await jobs.start_in_background(context, command, BACKGROUND_SECONDS)
    elif found := [job for job in own if job.id == id]:
        job = found[0]
    else:
        raise ToolError(f"There is no process {id!r}. It ended long ago, or with the server that ran it.")

    if action == "write":
        await job.process.write(input.encode(errors="replace"))
    if action == "kill":
        job.stop("Killed")
        await asyncio.wait([job.finished], timeout=5)
    if not job.finished.done():
        with suppress(TimeoutError):
            await asyncio.wait_for(job.news.wait(), min(max(wait, 0), 60))
        await asyncio.wait([job.finished], timeout=0.05)  # the rest of a burst of output, or the exit
    return f"{job.take_output().rstrip()}\n[Process {job.id}: {job.status}]".lstrip("\n")
