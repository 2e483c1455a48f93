"""The files that later prompts load. An injected instruction must not persist in them unasked."""

import unicodedata

PROTECTED_FILES = ("AGENTS.md", "USER.md", "MEMORY.md")
PROTECTED_FOLDER = "skills"

_FOLDED = {name.casefold() for name in (*PROTECTED_FILES, PROTECTED_FOLDER)}


def is_protected(normalized_path: str) -> bool:
    # Some file systems ignore case, Unicode form, or a trailing dot.
    top = unicodedata.normalize("NFKC", normalized_path.partition("/")[0])
    return top.casefold().rstrip(". ") in _FOLDED
