"""Keeps the secrets that this process has read out of what it writes."""

import re

_SECRET_NAME = re.compile("key|token|secret|pass|pwd|auth|cookie|credential|sign", re.IGNORECASE)
_SECRET_VALUE = re.compile(r"://[^/]*@|\A(?=\D*\d)[\w.+=-]{16,}\Z")
_SHORTEST = 8  # shorter values, such as "none", would blank out ordinary words
_secrets: set[str] = set()


def remember(value: object) -> None:
    if isinstance(value, dict):
        # A map also holds plain settings, such as TZ=Asia/Shanghai, which must stay readable in results.
        for name, item in value.items():
            if not isinstance(item, str) or _SECRET_NAME.search(str(name)) or _SECRET_VALUE.search(item):
                remember(item)
    elif isinstance(value, str) and len(value) >= _SHORTEST:
        _secrets.add(value.removeprefix("Bearer ") if len(value) > 2 * _SHORTEST else value)


def redact(text: str) -> str:
    for secret in tuple(_secrets):
        text = text.replace(secret, "[secret]")
    return text
