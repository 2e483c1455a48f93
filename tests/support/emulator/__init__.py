"""A strict model provider on loopback, for all three wires."""

from tests.support.emulator.received import Received
from tests.support.emulator.server import ModelEmulator
from tests.support.emulator.steps import Call, Fail, Raw, Say

__all__ = ["Call", "Fail", "ModelEmulator", "Raw", "Received", "Say"]
