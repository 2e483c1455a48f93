import json
import logging
import math
import re
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.db import OperationalError
from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja.errors import HttpError
from ninja.parser import Parser

from tools.text import storable_json

MAX_VALUES = 200_000  # parsed, 20 MB of empty lists would take most of a gigabyte

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')


def storable_loads(body: bytes) -> Any:
    """JSON can spell characters that a database cannot hold. They are replaced once, at the door."""
    if _values(body) > MAX_VALUES and _values(_STRING.sub(b"", body, 2 * MAX_VALUES)) > MAX_VALUES:
        raise ValueError(f"more than {MAX_VALUES:,} values")
    return storable_json(json.loads(body, parse_constant=_refuse, parse_float=_finite))


class StorableParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return storable_loads(request.body)


def refusal_of(error: HttpError | RequestDataTooBig | OperationalError) -> tuple[str, int]:
    """Words and a status. Ninja alone would not say why a body cannot be parsed."""
    if isinstance(error, OperationalError):
        logging.getLogger(__name__).error("The database failed: %s", error)
        return _("The database is unavailable or full. Try again in a moment."), 503
    if isinstance(error, RequestDataTooBig):
        return f"A JSON body can be at most {settings.DATA_UPLOAD_MAX_MEMORY_SIZE >> 20} MB.", 413
    cause = "nested too deeply" if isinstance(error.__cause__, RecursionError) else error.__cause__
    return (f"{error}: {cause}" if cause else str(error)), error.status_code


def _values(text: bytes) -> int:
    return sum(map(text.count, b",[{"))


def _finite(number: str) -> float:
    if math.isinf(value := float(number)):
        raise ValueError("a number is too large")
    return value


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")
