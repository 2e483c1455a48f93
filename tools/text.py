import re
from typing import Any

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    """Replace what PostgreSQL or UTF-8 cannot hold: NUL and lone surrogates."""
    if not _UNSTORABLE.search(text):
        return text
    # The round trip also joins the halves of an emoji that a model sent in two chunks.
    return text.replace("\0", "\ufffd").encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def split_list(text: str, *, at_spaces: bool = False) -> list[str]:
    """The distinct items of a list that someone typed, with Latin or Chinese punctuation or on lines."""
    items = re.split(r"[,;，；、\s]" if at_spaces else "[,;，；、\n]", text)
    return list(dict.fromkeys(filter(None, map(str.strip, items))))


def storable_json(value: Any, depth: int = 64) -> Any:
    """The same for every string in parsed JSON. Raises ValueError if it is nested more than `depth` deep."""
    if isinstance(value, str):
        return storable(value)
    if depth == 0:
        raise ValueError("it is nested too deeply")
    if isinstance(value, dict):
        return {storable(key): storable_json(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list):
        return [storable_json(item, depth - 1) for item in value]
    return value
