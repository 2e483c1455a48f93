from tools.base import Tool
from tools.builtin import basics
from tools.hooks import hook


@hook
def tools() -> list[Tool]:
    return [basics.calculator, basics.current_time, basics.delay]
