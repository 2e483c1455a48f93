"""What the device and ROS 2 tools share."""

import re
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Annotated, Any

from pydantic import Field

from boards import access, fleet, gate, scripts, shell
from boards.journal import Journal
from boards.ssh.process import MAX_OUTPUT_BYTES, Result
from tools.base import Assessment, Context, Function, Output, Risk, Tool, ToolError, tool
from tools.builtin.errors import explained
from tools.runtime import db

CHECK_SECONDS = 20.0
CELL_CHARACTERS = 400

BoardName = Annotated[str, Field(description="default: the board in use")]
Tag = Annotated[str, Field(description="instead, every board with this tag (* for all)")]


def check_tool(function: Function) -> Tool:
    return tool(risk=Risk.LOW, read_only=True, timeout=300)(explained(function))


def valid(kind: str, value: str, pattern: str, longest: int = 300) -> str:
    """No pattern lets a value start with a hyphen, so none can become an option."""
    if not re.fullmatch(pattern, value := value.strip(), re.ASCII) or len(value) > longest:
        raise ToolError(f"That is not a valid {kind}: {value[:80]!r}.")
    return value


async def observe(
    context: Context,
    board: str,
    command: str,
    seconds: float,
    enough: Callable[[bytearray], bool] | None = None,
) -> tuple[str, Result]:
    """Run a fixed read-only command, and record it. Gives the board's name too."""
    place = await gate.place_of(context, board)
    try:
        result = await shell.inspect(place.device, command, seconds, enough)
    except OSError as error:
        await place.journal.add("board check", f"[{error.strerror}]", command=command.strip())
        raise
    await place.journal.add("board check", f"{result.text}\n{shell.ending(result)}", command=command.strip())
    check_ros_was_found(place.device.name, result)
    return place.device.name, result


def check_ros_was_found(name: str, result: Result) -> None:
    if result.code == 127 and "ros2: " in result.text:
        raise ToolError(
            f"ros2 was not found on {name}. It is not installed, or an admin must give the board's setup script."
        )


def report(name: str, result: Result, seconds: float, *, failed: bool = False) -> Output:
    if result.code is not None:
        ending = f"exit code {result.code}"
    elif len(result.output) > MAX_OUTPUT_BYTES:
        ending = "too much output, so it was stopped"
    else:
        ending = f"timed out after {seconds:g} s, and was stopped"
    return Output(f"{result.text or '(no output)'}\n[{name}: {ending}]", is_error=failed or result.code != 0)


async def check(
    context: Context, board: str, command: str, tag: str = "", *, columns: bool = False
) -> Output:
    if not tag:
        return report(*await observe(context, board, command, CHECK_SECONDS), CHECK_SECONDS)
    if board:
        raise ToolError("Give a board or a tag, not both.")
    devices = await db(access.tagged, context.person_id, tag)
    answers = await fleet.ask_all(devices, lambda _: command, CHECK_SECONDS)
    rows = [{"board": d.name} | _cells(answer, columns) for d, answer in zip(devices, answers, strict=True)]
    table = _table(rows)
    names = [device.name for device in devices]
    await Journal(context, f"tag {tag}").add("board check", table, command=command.strip(), boards=names)
    return Output(table)


def _cells(answer: Result | OSError, columns: bool) -> dict[str, str]:
    if isinstance(answer, OSError):
        return {"problem": str(answer.strerror)}
    if answer.code != 0:
        return {"problem": f"{shell.ending(answer)} {answer.text}"}
    return (
        {k: v for k, v in scripts.facts(answer.text).items() if k != "board"}
        if columns
        else {"output": answer.text}
    )


def _table(rows: list[dict[str, str]]) -> str:
    names = sorted(dict.fromkeys(name for row in rows for name in row), key=lambda name: name == "problem")

    def line(cells: list[str]) -> str:
        short = (cell if len(cell) <= CELL_CHARACTERS else f"{cell[:CELL_CHARACTERS]}…" for cell in cells)
        return "| " + " | ".join(cell.replace("|", "\\|").replace("\n", "; ") for cell in short) + " |"

    return "\n".join(
        map(line, [names, ["---"] * len(names), *([row.get(n, "") for n in names] for row in rows)])
    )


Verdict = Callable[[Result], str]


def change_tool(
    failure: Verdict = lambda _: "",
) -> Callable[[Callable[..., Awaitable[tuple[str, int]]]], Tool]:
    """Make a tool of a function that gives a command and its time limit. What is approved is what runs.

    `failure` reads what the exit code does not tell.
    """

    def build(plan: Callable[..., Awaitable[tuple[str, int]]]) -> Tool:
        async def assess(context: Context, **arguments: Any) -> Assessment:
            place = await gate.place_of(context, arguments["board"])
            return gate.command(context, place.device, (await plan(context, **arguments))[0])

        @wraps(plan)
        async def run(context: Context, **arguments: Any) -> Output:
            place, (command, seconds) = (
                await gate.place_of(context, arguments["board"]),
                await plan(context, **arguments),
            )
            result = await shell.change(place.device, place.journal, command, seconds)
            if command.startswith("ros2 "):
                check_ros_was_found(place.device.name, result)
            output = report(place.device.name, result, seconds)
            return Output(f"{output.text}\n{cause}", is_error=True) if (cause := failure(result)) else output

        return tool(risk=Risk.HIGH, timeout=660, assess=assess)(explained(run))

    return build
