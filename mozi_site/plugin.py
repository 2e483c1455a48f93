"""All that a plugin imports. docs/plugins.md describes it."""

from agents.errors import Refused
from agents.slash.registry import Command, Invocation, Response
from tools.base import Context, Output, OutputFile, Risk, Tool, ToolError, tool
from tools.hooks import hook
from tools.runtime import db

__all__ = [
    "Command",
    "Context",
    "Invocation",
    "Output",
    "OutputFile",
    "Refused",
    "Response",
    "Risk",
    "Tool",
    "ToolError",
    "db",
    "hook",
    "tool",
]
