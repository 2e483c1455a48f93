"""Commands as a board's settings want them run, each with its record."""

import asyncio
import re
import shlex
from collections.abc import Callable

from boards.access import Device
from boards.journal import KEPT_CHARACTERS, Journal
from boards.models import Board
from boards.ssh import process
from boards.ssh.pool import link_to
from boards.ssh.process import RemoteProcess, Result

_USUAL_SETUPS = "/opt/tros/*/setup.bash /opt/tros/setup.bash /opt/ros/*/setup.bash"
_NEEDS_ROS = re.compile(r"\b(ros2|colcon|rclpy)\b")

_recording: set[asyncio.Task[None]] = set()


def quote_path(path: str) -> str:
    return "~/" + shlex.quote(path[2:] or ".") if path.partition("/")[0] == "~" else shlex.quote(path)


def find_setup(board: Board) -> str:
    """Shell code that leaves the ROS setup script, if there is one, in $setup."""
    candidates = quote_path(board.setup_script) if board.setup_script else _USUAL_SETUPS
    return f'for setup in {candidates} ""; do [ -f "$setup" ] && break; done'


def prepared(board: Board, command: str) -> str:
    steps = [f"cd -- {quote_path(board.folder)} || exit"] if board.folder else []
    if board.ros_domain_id is not None:
        steps.append(f"export ROS_DOMAIN_ID={board.ros_domain_id}")
    if _NEEDS_ROS.search(command):  # sourcing takes up to a second on a board
        steps[:0] = [
            find_setup(board),
            '[ -z "$setup" ] || . "$setup" >/dev/null',
            "export PYTHONUNBUFFERED=1",
        ]
    return "; ".join([*steps, command])


def ending(result: Result) -> str:
    return "[Stopped by Mozi]" if result.code is None else f"[Exit code {result.code}]"


async def inspect(
    device: Device, command: str, seconds: float, enough: Callable[[bytearray], bool] | None = None
) -> Result:
    """Run a fixed command that changes nothing."""
    return await process.run(link_to(device.target), prepared(device.board, command), seconds, enough=enough)


async def change(device: Device, journal: Journal, command: str, seconds: float) -> Result:
    """Run an approved command, once."""
    event, outcome = await journal.begin("board command", command=command), "[Stopped]"
    try:
        result = await process.run(
            link_to(device.target), prepared(device.board, command), seconds, changing=True
        )
        outcome = f"{result.text}\n{ending(result)}".lstrip()
    except OSError as error:
        outcome = f"[{error.strerror}]"
        raise
    finally:
        await asyncio.shield(journal.end(event, outcome))
    return result


class RecordedProcess:
    """An approved command of the shell tools. Implements the workspace's Process protocol."""

    def __init__(self, device: Device, journal: Journal, event: int, remote: RemoteProcess) -> None:
        self.board_id = device.board.pk
        self._journal, self._event, self._remote = journal, event, remote
        self._output = bytearray()
        self._ended = False

    @classmethod
    async def start(
        cls, device: Device, journal: Journal, command: str, seconds: float, action: str = "board command"
    ) -> RecordedProcess:
        event = await journal.begin(action, command=command)
        try:
            remote = await RemoteProcess.start(
                link_to(device.target), prepared(device.board, command), seconds
            )
        except OSError as error:
            await journal.end(event, f"[{error.strerror}]")
            raise
        return cls(device, journal, event, remote)

    async def read(self) -> bytes:
        try:
            chunk = await self._remote.read()
        except OSError as error:
            await self._record(str(error.strerror))
            raise
        self._output += chunk
        del self._output[KEPT_CHARACTERS:-KEPT_CHARACTERS]
        return chunk

    async def write(self, data: bytes) -> None:
        await self._remote.write(data)

    def close_input(self) -> None:
        self._remote.close_input()

    async def wait(self) -> int:
        code = await self._remote.wait()
        await self._record(f"Exit code {code}")
        return code

    def kill(self) -> None:
        self._remote.kill()
        if not self._ended:
            _recording.add(task := asyncio.create_task(self._record("Stopped by Mozi")))
            task.add_done_callback(_recording.discard)

    async def _record(self, status: str) -> None:
        if not self._ended:
            self._ended = True
            text = self._output.decode(errors="replace").rstrip()
            await self._journal.end(self._event, f"{text}\n[{status}]".lstrip())
