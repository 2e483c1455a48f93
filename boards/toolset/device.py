"""Tools that inspect a board, and the one that runs a free-form command."""

import shlex
from typing import Annotated, Literal

from pydantic import Field

from agents.conversations import set_state
from agents.models import Conversation, Turn
from agents.turns.calls import turn_of
from boards import access, scripts
from boards.listing import boards_for
from boards.toolset.common import BoardName, Tag, change_tool, check, check_tool, valid
from tools.base import Context, Output, Tool, ToolError
from tools.builtin.shell import MAX_COMMAND_BYTES, MAX_SECONDS
from tools.runtime import db


@check_tool
async def device_select(context: Context, board: str = "") -> str:
    """Pick the robot or board that the user names, and load the device and ROS 2 tools. With no name, list them."""
    turn = turn_of(context)

    def listing() -> str:
        if turn.conversation.space.chat_id:
            return "Boards are not listed in a group chat. Ask the user for the name."
        return boards_for(turn.person)

    def select(conversation: Conversation, _turn: Turn) -> str:
        device, current = access.named(context.person_id, board), access.connection_of(conversation)
        if current and not current["hybrid"]:
            return f"The user's /connect stays as it is. Pass board={device.name!r} to each device tool."
        turn.conversation = set_state(conversation.pk, access.STATE, {"id": device.board.pk, "hybrid": True})
        if conversation.root_id:
            return f"The device and ROS 2 tools are loaded. Pass board={device.name!r} to each."
        return f"The device and ROS 2 tools are loaded, and use {device.name}."

    return await (turn.write(select) if board else db(listing))


def _fixed(name: str, description: str, script: str, columns: bool = False) -> Tool:
    async def run(context: Context, board: BoardName = "", tag: Tag = "") -> Output:
        return await check(context, board, script, tag, columns=columns)

    run.__name__, run.__doc__ = name, description
    return check_tool(run)


@check_tool
async def device_processes(
    context: Context,
    sort: Literal["cpu", "memory"] = "cpu",
    match: str = "",
    board: BoardName = "",
    tag: Tag = "",
) -> Output:
    """A board's busiest processes, or those whose command line holds `match`."""
    key = "pcpu" if sort == "cpu" else "rss"
    # Mozi's own commands are left out: they would match whatever is looked for.
    rows = f'grep -v MOZI_RUN <<<"$all" | tail -n +2 | grep -iF -e {shlex.quote(_text(match))} | head -25'
    listing = f"ps -eww -o pid,user,pcpu,pmem,stat,etime,args --sort=-{key}"
    command = f'all=$({listing}) || exit; head -1 <<<"$all"; {rows} | cut -c-220'
    return await check(context, board, command, tag)


@check_tool
async def device_logs(
    context: Context,
    unit: Annotated[str, Field(description="a systemd service, or 'kernel'")] = "",
    minutes: Annotated[int, Field(ge=0, le=10**6, description="only the last so many")] = 0,
    match: str = "",
    errors_only: bool = False,
    lines: Annotated[int, Field(ge=1, le=2000)] = 100,
    board: BoardName = "",
    tag: Tag = "",
) -> Output:
    """The end of a board's system journal. For a log file, use device_file_read."""
    # Not --quiet: it hides the warning that this user cannot see the system's messages.
    options = ["--no-pager", "--output=short-iso", f"--lines={50_000 if match else lines}"]
    options += [f"--since=-{minutes}min"] * bool(minutes) + ["--priority=warning"] * errors_only
    if unit == "kernel":
        options.append("--dmesg")
    elif unit:
        options.append("--unit=" + valid("unit", unit, r"\w[\w@:.*-]*"))
    without_journal = "echo 'This board has no journalctl. Its kernel log, unfiltered by unit or time:'"
    command = (
        f"if command -v journalctl >/dev/null; then source=({shlex.join(['journalctl', *options])}); "
        f"else {without_journal}; source=(dmesg); fi; "
        f'"${{source[@]}}" | grep -aiF -e {shlex.quote(_text(match))} | tail -n {lines}; exit ${{PIPESTATUS[0]}}'
    )
    return await check(context, board, command, tag)


def _text(match: str) -> str:
    return match and valid("text to match", match, r"[^\0\n]+")


@change_tool()
async def device_exec(
    context: Context, command: str, timeout: int = 120, board: BoardName = ""
) -> tuple[str, int]:
    """Run a shell command on a board. Each call waits for approval, so prefer the read-only device tools.
    `timeout`: seconds, up to 600."""
    if not command.strip() or "\0" in command or len(command.encode(errors="replace")) > MAX_COMMAND_BYTES:
        raise ToolError("The command is empty, too long, or holds a NUL.")
    return command, min(max(timeout, 1), MAX_SECONDS)


TOOLS = [
    device_select,
    _fixed("device_info", "A board's model, system, kernel, uptime and clock.", scripts.INFO, True),
    _fixed("device_resources", "A board's CPU load, memory and disks.", scripts.RESOURCES, True),
    _fixed("device_temperature", "A board's temperatures and BPU load.", scripts.TEMPERATURE, True),
    _fixed("device_network", "A board's addresses, routes and listening ports.", scripts.NETWORK),
    _fixed("device_cameras", "A board's cameras, their formats, users and kernel messages.", scripts.CAMERAS),
    _fixed(
        "device_robotics_status",
        "A board's ROS 2 set-up, nodes, topics and failed services.",
        scripts.ROBOTICS,
        True,
    ),
    device_processes,
    device_logs,
    device_exec,
]
