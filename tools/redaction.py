"""Keeps the secrets that this process has read out of what it writes."""

_SHORTEST = 8  # shorter values, such as "none", would blank out ordinary words
_secrets: set[str] = set()


def remember(value: object) -> None:
    if isinstance(value, dict):
        for item in value.values():
            remember(item)
    elif isinstance(value, str) and len(value) >= _SHORTEST:
        _secrets.add(value)


def redact(text: str) -> str:
    for secret in tuple(_secrets):
        text = text.replace(secret, "[secret]")
    return text
