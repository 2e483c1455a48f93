import re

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
