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
from tools.base import Context, Output
from tools.builtin.shell import MAX_SECONDS, check_command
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


@check_tool
async def device_info(context: Context, board: BoardName = "", tag: Tag = "") -> Output:
    """A board's model, system, kernel, uptime and clock."""
    return await check(context, board, scripts.INFO, tag, columns=True)


@check_tool
async def device_resources(context: Context, board: BoardName = "", tag: Tag = "") -> Output:
    """A board's CPU load, memory and disks."""
    return await check(context, board, scripts.RESOURCES, tag, columns=True)


@check_tool
async def device_temperature(context: Context, board: BoardName = "", tag: Tag = "") -> Output:
    """A board's temperatures and BPU load."""
    return await check(context, board, scripts.TEMPERATURE, tag, columns=True)


@check_tool
async def device_network(context: Context, board: BoardName = "", tag: Tag = "") -> Output:
    """A board's addresses, routes and listening ports."""
    return await check(context, board, scripts.NETWORK, tag)


@check_tool
async def device_cameras(context: Context, board: BoardName = "", tag: Tag = "") -> Output:
    """A board's cameras, their formats, users and kernel messages."""
    return await check(context, board, scripts.CAMERAS, tag)


@check_tool
async def device_robotics_status(context: Context, board: BoardName = "", tag: Tag = "") -> Output:
    """A board's ROS 2 set-up, nodes, topics and failed services."""
    return await check(context, board, scripts.ROBOTICS, tag, columns=True)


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
    check_command(command)
    return command, min(max(timeout, 1), MAX_SECONDS)
