"""Tells what a provider's complaint means, and words it without secrets."""

import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from agents.wires.jsontext import dumps
from agents.wires.types import Endpoint, Failure, ModelError
from tools.text import storable

MAX_DETAIL = 300


class Fault(Exception):
    """A failed request, before it is classified. The status is 0 if it failed inside a stream."""

    def __init__(
        self,
        body: Any,
        *,
        status: int = 0,
        headers: Mapping[str, str] | None = None,
        kind: Failure | None = None,
        final: bool = False,
    ) -> None:
        self.error = _innermost(body)
        self.status = status
        self.headers = headers or {}
        self.kind = kind
        self.final = final  # asking again would cost as much and end the same way
        self.words = (body if isinstance(body, str) else dumps(body).decode())[:8000].lower()

    @property
    def names_model(self) -> bool:
        """Tells a missing model from a missing API."""
        return "model" in self.words and not self.words.lstrip().startswith("<")


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_OVERFLOW = _any_of(
    "context_length_exceeded",
    "exceeds the context window",
    "prompt is too long",
    "request_too_large",
    "maximum context length is",
    "exceed max message tokens",
    "range of input length should be",
    "prompt exceeds max length",
    "exceeded model token limit",
    "context window exceeds limit",
    "input token count.{0,80}exceeds the maximum",
    "reduce the length of the messages",
    "longer than the model's context length",
    "maximum prompt length is",
    "too large for model with",
    "exceeds the available context size",
    "greater than the context length",
    "exceed context limit",
)
_FILTERED = _any_of(
    "content exists risk",
    "data_?inspection_?failed",
    "considered high risk",
    "sensitivecontentdetected",
    r'"content_(filter|policy_violation)"',
    "requires moderation|was flagged|flagged_input",
)
_BALANCE = _any_of(
    "arrearage",
    "exceeded_current_quota_error",
    "credit balance",
    "accountoverdue",
    "insufficient[ _](balance|credits)",
    "billing_error",
)
_KEY = _any_of(
    "api[ _-]?key not valid|(invalid|incorrect)[ _]api[ _-]?key|api_key_invalid|authentication_error"
)
_NO_MODEL = _any_of(
    "model_not_found|not_found_error|model not exist|not a valid model|invalid model",
    r"model\b.{0,80}(does not exist|not found)",
)
_VENDOR_CODES = {
    "1261": Failure.OVERFLOW,
    "1301": Failure.FILTERED,
    "1113": Failure.BALANCE,
    "1308": Failure.BALANCE,
    "1008": Failure.BALANCE,
    "1302": Failure.THROTTLED,
    "1305": Failure.THROTTLED,
    "2013": Failure.REJECTED,
}
_STATUSES = {
    401: Failure.KEY,
    402: Failure.BALANCE,
    403: Failure.KEY,
    404: Failure.NOT_FOUND,
    405: Failure.NOT_FOUND,
    408: Failure.SERVER,
    409: Failure.SERVER,
    413: Failure.OVERFLOW,
    429: Failure.THROTTLED,
    451: Failure.FILTERED,
}


def explain(fault: Fault, endpoint: Endpoint, source: str, *, quota_is_throttle: bool = False) -> ModelError:
    wait = _retry_after(fault.headers)
    kind = fault.kind or _classify(fault, wait, quota_is_throttle)
    return ModelError(kind, source, _detail(fault, endpoint), wait)


def _classify(fault: Fault, wait: float | None, quota_is_throttle: bool) -> Failure:
    words = fault.words
    code = str(fault.error.get("code") or fault.error.get("status_code") or "")
    status = fault.status or (int(code) if re.fullmatch("[45][0-9][0-9]", code) else 0)
    if status == 402 and wait is not None:
        return Failure.THROTTLED
    if _BALANCE.search(words):
        return Failure.BALANCE
    if "insufficient_quota" in words:
        return Failure.THROTTLED if quota_is_throttle else Failure.BALANCE
    if status != 429 and _OVERFLOW.search(words):
        return Failure.OVERFLOW
    if _FILTERED.search(words):
        return Failure.FILTERED
    if code in _VENDOR_CODES:
        return _VENDOR_CODES[code]
    if status in _STATUSES:
        return _STATUSES[status]
    if _KEY.search(words):
        return Failure.KEY
    if 300 <= status < 400 or _NO_MODEL.search(words):
        return Failure.NOT_FOUND
    if "rate_limit" in words:
        return Failure.THROTTLED
    if 400 <= status < 500 or (not status and re.search("invalid_(request|prompt)", words)):
        return Failure.REJECTED
    return Failure.SERVER


def _innermost(body: Any) -> dict[str, Any]:
    """Gemini wraps its error in a list, most others in "error", MiniMax in "base_resp"."""
    if isinstance(body, list) and body:
        return _innermost(body[0])
    if not isinstance(body, dict):
        return {"message": body}
    inner = body.get("error") or body.get("base_resp")
    return _innermost(inner) if isinstance(inner, dict) else body


def _detail(fault: Fault, endpoint: Endpoint) -> str:
    said = next(filter(None, map(fault.error.get, ("message", "status_msg", "detail", "msg", "error"))), "")
    if not said and any(fault.error.values()):
        said = fault.error
    text = said if isinstance(said, str) else dumps(said).decode()
    if text.lstrip().startswith("<"):
        text = "The address answered with a web page, not an API."
    if location := fault.headers.get("location"):
        text = f"The address redirects to {location.partition('?')[0]}"
    text = " ".join(storable(without_secrets(text, endpoint)).split())
    if len(text) > MAX_DETAIL:
        text = text[: MAX_DETAIL - 1] + "…"
    return f"HTTP {fault.status}: {text}".rstrip(": ") if fault.status else text


def without_secrets(text: str, endpoint: Endpoint) -> str:
    values = [endpoint.clean_key, *(str(value).strip() for value in endpoint.headers.values())]
    values += [value.split()[-1] for value in values if " " in value]  # the token of "Bearer token"
    values += re.findall(r"(?<==)[^&]+|(?<=:)[^/@:]+(?=@)", endpoint.base_url)
    for value in sorted(filter(None, values), key=len, reverse=True):
        # A short value, such as "1", is hidden only where it stands alone.
        text = re.sub(
            re.escape(value) if len(value) > 5 else rf"(?<!\w){re.escape(value)}(?!\w)", "***", text
        )
    return text


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    date = parsedate_tz(headers.get("retry-after", ""))
    return max(0.0, mktime_tz(date) - time.time()) if date else None
