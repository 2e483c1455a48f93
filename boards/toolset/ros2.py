"""ROS 2 through its command line, several of whose commands never end, or fail with exit code 0."""

import re
import shlex
from typing import Annotated, Any

import yaml
from pydantic import Field

from boards.ssh.process import Result
from boards.toolset.common import BoardName, Tag, change_tool, check, check_tool, observe, report, valid
from tools.base import Context, Output, ToolError

Seconds = Annotated[int, Field(ge=1, le=60)]
Values = Annotated[dict[str, Any], Field(description="the fields, as an object")]

_MESSAGE_END = re.compile(rb"^---$", re.MULTILINE)


def ros2(*words: object) -> str:
    return shlex.join(["ros2", *map(str, words)])


def _name(kind: str, name: str) -> str:
    return "/" + valid(f"{kind} name", name, r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*").lstrip("/")


def _type(name: str) -> str:
    return valid("type, such as std_msgs/msg/String", name, r"[a-z]\w*(/\w+){1,2}")


def _parameter(name: str) -> str:
    return valid("parameter name", name, r"\w[\w./-]*")


def _yaml(values: dict[str, Any]) -> str:
    # Not JSON: YAML 1.1 reads 1e-05 as text.
    # Sorted, as PostgreSQL reorders stored keys, and an approval holds only for the very same command.
    return yaml.safe_dump(
        values, default_flow_style=True, allow_unicode=True, width=10**9, sort_keys=True
    ).strip()


@check_tool
async def ros2_topic_list(context: Context, board: BoardName = "", tag: Tag = "") -> Output:
    """List ROS 2 topics with their types."""
    return await check(context, board, ros2("topic", "list", "-t"), tag)


@check_tool
async def ros2_topic_info(context: Context, topic: str, board: BoardName = "", tag: Tag = "") -> Output:
    """A topic's type, publishers, subscribers and their QoS."""
    return await check(context, board, ros2("topic", "info", "-v", _name("topic", topic)), tag)


def _silent(name: str, topic: str, result: Result, seconds: int) -> Output:
    if result.code is not None:
        return report(name, result, seconds, failed=True)
    said = f"No message came on {topic} in {seconds} s on {name}. Check its publishers and QoS with ros2_topic_info."
    return Output(f"{result.text}\n{said}".lstrip())


@check_tool
async def ros2_topic_echo(
    context: Context,
    topic: str,
    count: Annotated[int, Field(ge=1, le=50)] = 1,
    field: str = "",
    seconds: Seconds = 8,
    board: BoardName = "",
) -> Output:
    """Show a topic's next messages, or one `field` of them, waiting up to `seconds`."""
    options = ["--field", valid("field", field, r"\w+(\.\w+)*")] if field else []
    command = ros2("topic", "echo", *options, _name("topic", topic))  # counted here: Foxy has no --once
    name, result = await observe(
        context, board, command, seconds, lambda out: len(_MESSAGE_END.findall(out)) >= count
    )
    *messages, _rest = _MESSAGE_END.split(result.output)
    if not messages:
        return _silent(name, topic, result, seconds)
    shown = b"---".join(messages[:count]).decode(errors="replace")
    return Output(f"{shown}[{name}: {min(len(messages), count)} of {count} messages]")


@check_tool
async def ros2_topic_hz(context: Context, topic: str, seconds: Seconds = 8, board: BoardName = "") -> Output:
    """Measure a topic's rate for `seconds`."""
    name, result = await observe(context, board, ros2("topic", "hz", _name("topic", topic)), seconds)
    if rates := re.findall(r"average rate: .*(?:\n\t.*)?", result.text):
        return Output(f"{rates[-1]}\n[{name}: sampled for {seconds} s]")
    return _silent(name, topic, result, seconds)


def _unpublished(result: Result) -> str:
    waited = (
        result.code is None and "Waiting for at least" in result.text and "publishing #" not in result.text
    )
    return "Nothing was published: the topic has no subscriber." if waited else ""


@change_tool(_unpublished)
async def ros2_topic_pub(
    context: Context,
    topic: str,
    type: str,
    values: Values,
    times: Annotated[int, Field(ge=1, le=1000)] = 1,
    rate: Annotated[float, Field(ge=0.1, le=1000, description="Hz")] = 1,
    seconds: Annotated[Seconds, Field(description="to wait for a subscriber")] = 10,
    board: BoardName = "",
) -> tuple[str, int]:
    """Publish a message `times` times. This can move a robot."""
    if (times - 1) / rate > 60:
        raise ToolError("Publishing may last at most 60 s. Lower `times` or raise `rate`.")
    options = ["--once"] if times == 1 else ["-t", str(times), "-r", f"{rate:g}"]
    command = ros2("topic", "pub", *options, _name("topic", topic), _type(type), _yaml(values))
    return command, seconds + round((times - 1) / rate)


@check_tool
async def ros2_node_list(context: Context, board: BoardName = "", tag: Tag = "") -> Output:
    """List running ROS 2 nodes."""
    return await check(context, board, ros2("node", "list"), tag)


@check_tool
async def ros2_node_info(context: Context, node: str, board: BoardName = "") -> Output:
    """A node's topics, services and actions."""
    return await check(context, board, ros2("node", "info", _name("node", node)))


@check_tool
async def ros2_service_list(context: Context, board: BoardName = "", tag: Tag = "") -> Output:
    """List ROS 2 services with their types."""
    return await check(context, board, ros2("service", "list", "-t"), tag)


def _unanswered(result: Result) -> str:
    if result.code is not None:
        return ""
    if "waiting for service" in result.text and "making request" not in result.text:
        return "The service did not appear, so no request was sent."
    return "Outcome unknown: the service did not answer. Do not repeat the call; check, or tell the user."


@change_tool(_unanswered)
async def ros2_service_call(
    context: Context,
    service: str,
    type: str,
    values: Values | None = None,
    seconds: Seconds = 15,
    board: BoardName = "",
) -> tuple[str, int]:
    """Call a ROS 2 service once."""
    return ros2("service", "call", _name("service", service), _type(type), _yaml(values or {})), seconds


@check_tool
async def ros2_param_get(
    context: Context, node: str, name: str = "", board: BoardName = "", tag: Tag = ""
) -> Output:
    """Read a node's parameter. With no `name`, list its parameters."""
    words = ("get", _name("node", node), _parameter(name)) if name else ("list", _name("node", node))
    return await check(context, board, ros2("param", *words), tag)


def _rejected(result: Result) -> str:
    return (
        "The parameter was not set."
        if result.code == 0 and "Set parameter successful" not in result.text
        else ""
    )


@change_tool(_rejected)
async def ros2_param_set(
    context: Context,
    node: str,
    name: str,
    value: Annotated[str, Field(description="YAML: 5, 5.0, true, text or [1, 2]")],
    board: BoardName = "",
) -> tuple[str, int]:
    """Set a node's parameter."""
    # argparse takes a plain negative number for a value, and anything else after a hyphen for an option.
    value = valid("value", value, r"-\d+|-\d*\.\d+|[^-\0][^\0]*", longest=10_000)
    return ros2("param", "set", _name("node", node), _parameter(name), value), 20


@check_tool
async def ros2_pkg_list(context: Context, board: BoardName = "") -> Output:
    """List installed ROS 2 packages."""
    return await check(context, board, ros2("pkg", "list"))
