import ast
import asyncio
import math
import operator
import unicodedata
from datetime import datetime
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import Field
from simpleeval import InvalidExpression, SimpleEval

from tools.base import Context, Risk, ToolError, tool

_MAX_BITS = 10_000
_MATH = ["sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "hypot"]
_MATH += ["floor", "ceil", "degrees", "radians", "gcd"]


def _power(base: float, exponent: float) -> Any:
    if abs(base) > 1 and exponent * math.log2(abs(base)) > _MAX_BITS:
        raise OverflowError("the result is too large")
    return base**exponent


def _factorial(number: int) -> int:
    if number > 1000:
        raise OverflowError("the result is too large")
    return math.factorial(number)


def _round(number: float, digits: int = 0) -> float:
    return round(number, max(-300, min(digits, 300)))


_FUNCTIONS = {name: getattr(math, name) for name in _MATH} | {
    "abs": abs,
    "min": min,
    "max": max,
    "round": _round,
    "pow": _power,
    "ln": math.log,
    "factorial": _factorial,
}
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_SPELLINGS = str.maketrans({"^": "**", "×": "*", "÷": "/", "−": "-", "π": "pi", "²": "**2", "³": "**3"})


@tool(risk=Risk.LOW, read_only=True, everyday=True)
async def calculator(context: Context, expression: Annotated[str, Field(max_length=1000)]) -> str:
    """Evaluate arithmetic, with functions such as sqrt, log, sin and round."""
    source = unicodedata.normalize("NFKC", expression.translate(_SPELLINGS)).strip().rstrip("=")
    evaluator = SimpleEval(_OPERATORS, _FUNCTIONS, {"pi": math.pi, "e": math.e})
    try:
        tree = ast.parse(source, mode="eval").body
        if any(isinstance(n, ast.Constant) and not isinstance(n.value, int | float) for n in ast.walk(tree)):
            raise ValueError("only numbers are allowed")
        value = evaluator.eval(source, previously_parsed=tree)
        if not isinstance(value, int | float):
            raise ValueError("the result is not a real number")
        return str(value) if isinstance(value, int) else f"{value:.15g}"
    except (InvalidExpression, ArithmeticError, SyntaxError, ValueError, TypeError, RecursionError) as error:
        raise ToolError(f"Cannot evaluate that: {error}") from None


@tool(risk=Risk.LOW, read_only=True, everyday=True)
async def current_time(context: Context, time_zone: str = "") -> str:
    """The date and time now, in the user's zone or a given IANA zone."""
    try:
        zone = ZoneInfo(time_zone or context.time_zone)
    except KeyError, ValueError, OSError:
        raise ToolError(f"Unknown time zone {time_zone!r}. Use a name such as Asia/Shanghai.") from None
    now = datetime.now(zone)
    return f"{now.isoformat(timespec='seconds')} ({now:%A}, {zone.key})"


@tool(risk=Risk.LOW, read_only=True, timeout=310)
async def delay(context: Context, seconds: Annotated[float, Field(ge=0, le=300)]) -> str:
    """Wait for a number of seconds."""
    await asyncio.sleep(seconds)
    return f"Waited {seconds:g} s."
