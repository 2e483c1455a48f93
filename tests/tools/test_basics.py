from types import SimpleNamespace

import pytest

from tools.base import ToolError
from tools.builtin.basics import calculator, current_time, delay

CONTEXT = SimpleNamespace(time_zone="Asia/Shanghai")


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("2+3*4", "14"),
        ("2^10", "1024"),
        ("0.1+0.2", "0.3"),
        ("（３＋４）×２＝", "14"),
        ("3²", "9"),
        ("sqrt(144)/8", "1.5"),
    ],
)
async def test_calculator(expression, result):
    assert await calculator.run(CONTEXT, {"expression": expression}) == result


@pytest.mark.parametrize(
    "expression",
    [
        "9**9**9",
        "99999**999999",
        "factorial(10**8)",
        "1/0",
        "'a'*10**9",
        "pi.__class__",
        "(-1)**.5",
        "1,000",
        "",
    ],
)
async def test_calculator_refuses(expression):
    with pytest.raises(ToolError):
        await calculator.run(CONTEXT, {"expression": expression})


async def test_current_time_is_in_the_persons_zone_or_the_one_asked_for():
    assert "+08:00" in await current_time.run(CONTEXT, {})
    assert "+09:00" in await current_time.run(CONTEXT, {"time_zone": "Asia/Tokyo"})
    with pytest.raises(ToolError, match="Unknown time zone"):
        await current_time.run(CONTEXT, {"time_zone": "../etc"})


async def test_delay_is_bounded():
    assert await delay.run(CONTEXT, {"seconds": "0.01"}) == "Waited 0.01 s."
    with pytest.raises(ToolError, match="seconds"):
        await delay.run(CONTEXT, {"seconds": 301})
