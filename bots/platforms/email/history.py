"""Parts a reply's own words from the history and the tag lines that mail programs add."""

import re

_SEPARATOR = re.compile(
    r"[-_=\\ ]{3,}(?:original(?: message)?|原始邮件|原邮件|回复的原邮件|原始郵件)[-_=\\ ]*", re.I
)
_FROM = re.compile(r"[*| ]*(?:from|发件人|寄件者)[* ]*[:：|]", re.I)
_FIELD = re.compile(
    r"[*| ]*(?:sent|date|to|subject|发送时间|发送日期|日期|时间|收件人|主题|寄件日期|收件者|主旨)[* ]*[:：|]",
    re.I,
)
_ATTRIBUTION = re.compile(r"(?=.*\d)(?:(?:On|At) .* wrote|.*(?:写道|寫道)) ?[:：]")
_TAG_LINE = re.compile(
    r"sent from my [\w ]{2,30}|(?:get|获取) ?\[?outlook for \w+.*"
    r"|发自我的 ?[\w ]{2,20}|从我的[\w ]{2,20}发送|[-_=*\\ ]{3,}",
    re.I,
)
_LONGEST_MARKER = 300


def _marker(line: str) -> str:
    return "" if len(line) > _LONGEST_MARKER else line.replace("&nbsp;", " ").lstrip("> ").rstrip()


def _history_start(lines: list[str]) -> int:
    """Quotes that have answers between them are no history, and stay."""
    end = len(lines)
    while end and (not lines[end - 1].strip() or lines[end - 1].startswith(">")):
        end -= 1
    for index, line in enumerate(lines[:end]):
        if line.startswith(">") or not (marker := _marker(line)):
            continue
        following = [later for later in lines[index + 1 : index + 9] if later.strip()]
        if _SEPARATOR.fullmatch(marker):
            return index
        if _FROM.match(marker) and sum(bool(_FIELD.match(_marker(later))) for later in following) >= 2:
            return index
        # Gmail wraps its attribution.
        wrapped = marker.startswith("On ") and following and not _ATTRIBUTION.fullmatch(marker)
        rest = following[1:] if wrapped else following
        is_attribution = _ATTRIBUTION.fullmatch(f"{marker} {_marker(following[0])}" if wrapped else marker)
        if is_attribution and (index + bool(wrapped) >= end - 1 or not (rest and rest[0].startswith(">"))):
            return index
    return end


def without_tag_lines(text: str) -> str:
    lines = text.partition("\n-- \n")[0].splitlines()
    while lines and (not lines[-1].strip() or _TAG_LINE.fullmatch(_marker(lines[-1]))):
        lines.pop()
    return "\n".join(lines).strip()


def split_history(text: str) -> tuple[str, str]:
    lines = text.splitlines()
    start = _history_start(lines[: lines.index("-- ")] if "-- " in lines else lines)
    return without_tag_lines("\n".join(lines[:start])), "\n".join(lines[start:]).strip()
