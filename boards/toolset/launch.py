"""`ros2 launch`, detached. All that is known of a launch is on the board, so any worker can read or stop it."""

import secrets
import shlex
from typing import Annotated, Any, Literal

from pydantic import Field

from boards import gate, shell
from boards.toolset.common import BoardName, check, check_ros_was_found, report, valid
from boards.toolset.ros2 import ros2
from tools.base import Assessment, Context, Output, Risk, tool
from tools.builtin.errors import explained

SETTLE_SECONDS = 3.0  # a launch that fails usually does so at once
STOP_SECONDS = 10

_PRELUDE = r"""logs=~/.cache/mozi/launches
pids() { grep -lsxz "MOZI_LAUNCH=$1" /proc/[0-9]*/environ | cut -d/ -f3; }
state() { [ -n "$(pids $1)" ] && echo running || echo ended; }
"""
# SIGINT lets the nodes shut down in order. Whatever outlives the launcher goes with its process group.
_DETACHED = (
    f'timeout --foreground -s INT -k {STOP_SECONDS} "$@"; echo "[Ended with exit code $?]"; kill -KILL 0'
)


def _command(package: str, file: str, arguments: dict[str, str] | None) -> str:
    settings = [
        valid("argument name", name, r"\w[\w.]*") + ":=" + valid("argument", value, r"[^\0]+", longest=2000)
        for name, value in sorted((arguments or {}).items())  # as stored keys may be reordered
    ]
    package, file = valid("package", package, r"\w[\w-]*"), valid("launch file", file, r"\w[\w.-]*")
    return ros2("launch", package, file, *settings)


def _start(command: str, minutes: int) -> str:
    launch = secrets.token_hex(4)
    return rf"""{_PRELUDE}
command -v ros2 >/dev/null || {{ echo "ros2: command not found"; exit 127; }}
log=$logs/{launch}.log
mkdir -p $logs && echo {shlex.quote(command)} >$log || exit
find $logs -name '*.log' -mtime +14 -delete
MOZI_LAUNCH={launch} setsid -f sh -c {shlex.quote(_DETACHED)} sh {minutes}m {command} >>$log 2>&1 </dev/null
sleep {SETTLE_SECONDS}; tail -n 30 $log
echo "Launch {launch}: $(state {launch})"; [ $(state {launch}) = running ]"""


def _about(launch: str) -> str:
    return rf"""{_PRELUDE}
id={valid("launch id", launch, "[0-9a-f]{8}")}
[ -f $logs/$id.log ] || {{ echo "There is no launch $id."; exit 1; }}
"""


_LOG = 'tail -n 100 $logs/$id.log; echo "Launch $id: $(state $id)"'
_STOP = rf"""for pid in $(pids $id); do grep -qsx timeout /proc/$pid/comm && kill -INT $pid; done
for tick in {{1..{STOP_SECONDS * 5}}}; do [ $(state $id) = ended ] && break; sleep 0.2; done
kill -KILL $(pids $id) 2>/dev/null && sleep 0.2
tail -n 10 $logs/$id.log; echo "Launch $id: $(state $id)"; [ $(state $id) = ended ]"""
_LIST = rf"""{_PRELUDE}
for log in $(ls -t $logs 2>/dev/null | grep -xE '[0-9a-f]{{8}}\.log' | head -30); do
  echo "${{log%.log}}: $(state ${{log%.log}}): $(head -1 $logs/$log)"
done | grep . || echo "No launches."
"""


async def _assess(
    context: Context, action: str, package: str, file: str, arguments: Any, minutes: int, id: str, board: str
) -> Assessment:
    device = (await gate.place_of(context, board)).device
    if action == "start":
        return gate.change(
            context, device, f"$ {_command(package, file, arguments)}\nFor up to {minutes} minutes"
        )
    if action == "stop":
        return gate.change(context, device, f"Stop the launch {valid('launch id', id, '[0-9a-f]{8}')}")
    return Assessment(Risk.LOW, read_only=True)


@tool(risk=Risk.HIGH, assess=_assess)
@explained
async def ros2_launch(
    context: Context,
    action: Literal["start", "list", "log", "stop"] = "start",
    package: str = "",
    file: str = "",
    arguments: dict[str, str] | None = None,
    minutes: Annotated[int, Field(ge=1, le=7 * 24 * 60)] = 240,
    id: str = "",
    board: BoardName = "",
) -> Output:
    """Start a package's launch file in the background, for up to `minutes`. That gives an `id` for log and stop."""
    if action in ("list", "log"):
        return await check(context, board, _LIST if action == "list" else _about(id) + _LOG)
    place = await gate.place_of(context, board)
    script = _start(_command(package, file, arguments), minutes) if action == "start" else _about(id) + _STOP
    result = await shell.change(place.device, place.journal, script, 30)
    check_ros_was_found(place.device.name, result)
    return report(place.device.name, result, 30)
