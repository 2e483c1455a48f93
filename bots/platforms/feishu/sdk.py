"""The parts of lark-oapi that we use: the long connection's frames and constants.

The package's own __init__ loads 11,000 modules for every Lark product, which takes seconds and 150 MB.
Its protocol modules need none of them, so they are loaded without it. Its socket client is not used:
it acknowledges from a synchronous handler, cannot be stopped, and shares one loop and token cache.
"""

import importlib
import importlib.util
import sys
from typing import Any


def _load(*names: str) -> list[Any]:
    skipped = [package for package in ("lark_oapi", "lark_oapi.ws") if package not in sys.modules]
    try:
        for package in skipped:
            if (spec := importlib.util.find_spec(package)) is None:
                raise ModuleNotFoundError("lark-oapi is not installed.")
            sys.modules[package] = importlib.util.module_from_spec(spec)
        return [importlib.import_module(f"lark_oapi.ws.{name}") for name in names]
    finally:
        for package in skipped:  # a plugin that imports lark_oapi gets the whole of it
            sys.modules.pop(package, None)


const, _enum, _protocol = _load("const", "enum", "pb.pbbp2_pb2")
Frame, FrameType, MessageType = _protocol.Frame, _enum.FrameType, _enum.MessageType
