"""What a call to a board must ask. The core's gate does the asking."""

from typing import Any

from agents.models import Mode
from agents.turns.calls import turn_of
from boards import access, floor
from boards.access import Device
from boards.journal import Journal
from boards.shell import RecordedProcess
from boards.workspace import BoardWorkspace
from tools.base import Assessment, Context, Risk, Tool, ToolError
from tools.builtin import commands
from tools.builtin.errors import explained
from tools.builtin.shell import MAX_SECONDS
from tools.runtime import db
from tools.workspace.base import Search


def workspace_on(device: Device, context: Context) -> BoardWorkspace:
    return BoardWorkspace(device, Journal(context, device.name))


async def place_of(context: Context, name: str) -> BoardWorkspace:
    """The board that a device tool's call is about. Chosen once, so that it runs where it was assessed."""
    kept: dict[str, BoardWorkspace] = vars(context)
    if "board" not in kept:
        kept["board"] = workspace_on(await db(access.chosen, turn_of(context).conversation, name), context)
    return kept["board"]


def _question(context: Context, device: Device, what: str, **fields: Any) -> Assessment:
    board = device.board
    if board.names_approvers and not device.approver_ids:
        raise ToolError(f"The groups that approve for {board.name} were deleted. An admin must name others.")
    if turn_of(context).options.get("unattended"):
        raise ToolError("Declined: this call needs approval, and nobody can be asked here.")
    # An approval holds only for the same preview, so it cannot be turned on another machine.
    preview = f"Board: {board.name} ({board.user}@{board.host}:{board.port})\n{what}".rstrip()
    return access.BoardAssessment(
        Risk.HIGH,
        always_ask=True,
        preview=preview,
        approver_group_ids=device.approver_ids,
        board_id=board.pk,
        **fields,
    )


def change(context: Context, device: Device, what: str) -> Assessment:
    turn = turn_of(context)
    if turn.profile.agent.permitted(turn.conversation.mode) == Mode.PLAN:
        raise ToolError(
            "Denied: the conversation is in plan mode, which only reads. Describe the change instead."
        )
    return _question(context, device, what, reserves=True)


def command(context: Context, device: Device, text: str) -> Assessment:
    floor.check(text)
    return change(context, device, f"$ {text}")


async def reading(context: Context, place: BoardWorkspace, path: str, usual: Assessment) -> Assessment:
    real, protected = await place.locate(path)
    return _unlock(context, place, real, usual) if protected else usual


def _unlock(
    context: Context, place: BoardWorkspace, real: str, usual: Assessment, names: str = ""
) -> Assessment:
    question = _question(context, place.device, f"Read protected: {real} {names}", read_only=usual.read_only)
    place.unlocked.add(real)
    return question


async def _searching(
    context: Context, place: BoardWorkspace, search: Search, usual: Assessment
) -> Assessment:
    """A search that aims at protected files asks. One that only passes them leaves them out, and says so."""
    search = place.finder.anchored(search)
    real, protected = await place.locate(search.path)
    if protected:
        return _unlock(context, place, real, usual)
    selection = await place.finder.select(search)
    if selection.protected and not selection.sizes:
        return _unlock(context, place, real, usual, f"({', '.join(selection.protected)})")
    return usual


def board_of_process(context: Context, process_id: object) -> int | None:
    """A background process stays on its board, wherever the conversation has gone since."""
    for run in commands.background_in(context.space_id):
        if (
            run.id == str(process_id)
            and run.person_id == context.person_id
            and isinstance(run.process, RecordedProcess)
        ):
            return run.process.board_id
    return None


@explained
async def reassess(context: Context, tool: Tool, arguments: dict[str, Any], usual: Assessment) -> Assessment:
    """Amend the assessment of an ordinary file or shell tool, if it is about to work on a board."""

    def given(name: str, default: str = "") -> str:
        return default if arguments.get(name) is None else str(arguments[name])

    if tool.name == "process" and given("action") != "start":
        if (board_id := board_of_process(context, given("id"))) is None:
            return usual
        device = await db(access.by_id, context.person_id, board_id)
        floor.check(given("input"))
        return change(context, device, f"Input: {given('input')}") if given("action") == "write" else usual
    place = await context.workspace()
    if not isinstance(place, BoardWorkspace):
        return usual
    match tool.name:
        case "glob":
            return await _searching(context, place, Search(given("path", "."), given("pattern")), usual)
        case "grep":
            return await _searching(context, place, Search(given("path", "."), given("glob")), usual)
        case "read_file" | "list_directory" | "send_file":
            return await reading(context, place, given("path", "."), usual)
        case "image_analyze":
            return usual if "://" in given("image") else await reading(context, place, given("image"), usual)
        case "load_skill":
            place.may_probe = True
            return usual
        case "bash" | "process":
            question = command(context, place.device, given("command"))
            if tool.name == "bash":
                place.seconds = min(max(float(given("timeout", "120")), 1), MAX_SECONDS)
        case _:
            question = change(context, place.device, usual.preview)
    place.may_change = True
    return question
