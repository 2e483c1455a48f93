"""Reads a list of people from a CSV file or a workbook. It runs in a child process, so it imports no Django."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

lazy from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from tools.documents.errors import DocumentError
from tools.documents.text import decode

MAX_BYTES, MAX_PEOPLE = 5 * 2**20, 5000
_TITLE_ROWS = 30
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_HEADERS = {
    "username": "username user login account userid 用户名 账号 帐号 账户 登录名 用戶名 帳號",
    "number": "employeeid employeeno employeenumber staffid 工号 员工编号 员工工号 工號",
    "name": "name fullname displayname 姓名 名字 员工姓名",
    "email": "email mail emailaddress workemail 邮箱 电子邮箱 电子邮件 邮件 邮箱地址 工作邮箱 企业邮箱 郵箱",
    "groups": "groups group roles role 用户组 组 分组 群组 角色",
    "department": "department departments dept 部门 所属部门 部門",
    "time_zone": "timezone 时区 時區",
    "language": "language 语言 語言",
}
_COLUMNS = {header: column for column, headers in _HEADERS.items() for header in headers.split()}
_KEYS = ("username", "number", "email")  # the first of these that the file has gives the usernames
_TOTAL = re.compile(r"(?i)((grand |sub)?total|合计|总计|小计|共\s*\d+\s*人)\s*([:：].*)?")
Table = Iterable[list[str]]


@dataclass(frozen=True)
class Row:
    number: int  # as a spreadsheet shows it
    cells: dict[str, str]
    is_ragged: bool = False  # it has a value under no header


@dataclass(frozen=True)
class Sheet:
    rows: list[Row]
    ignored: list[str]  # headers


class Unreadable(Exception):
    """The arguments are a key of `roster.PROBLEMS`, and a detail."""


def _text(cell: Any) -> str:
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    return " ".join(re.sub("[\u200b\u200e\u200f\u2060\ufeff]", "", text).split())


def _column(header: str) -> str:
    """Headers come as "User name", "用户名（必填）" or "姓名/Name"."""
    plain = re.sub(r"\(.*?\)|[\s_*:.\-]", "", unicodedata.normalize("NFKC", header[:100]).casefold())
    return _COLUMNS.get(plain.partition("/")[0], "")


def _tables(data: bytes) -> Iterator[Table]:
    """A workbook's visible sheets, or the text split by the separator that gives the most known columns."""
    if data.startswith(_WORKBOOKS):
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for sheet in book.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible:
                rows = book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
                yield ([_text(cell) for cell in row] for row in rows)
    else:
        text = decode(data)
        separator = max(",;\t|，", key=lambda each: _header(_split(text, each, strict=False))[0])
        yield _split(text, separator, strict=True)  # or an unclosed quote would swallow the rows after it


def _split(text: str, separator: str, *, strict: bool) -> Table:
    lines = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    return ([_text(cell) for cell in line] for line in lines)


def _header(table: Table) -> tuple[int, list[str], Iterator[tuple[int, list[str]]]]:
    """How many columns are known, the header, and the numbered rows below it."""
    rows = enumerate(table, 1)
    top = list(itertools.islice(rows, _TITLE_ROWS))
    known = [{_column(cell) for cell in row} - {""} for _number, row in top]
    scores = [len(columns) if columns.intersection(_KEYS) else 0 for columns in known]
    if not any(scores):
        return 0, [], rows
    at = scores.index(max(scores))
    return scores[at], top[at][1], itertools.chain(top[at + 1 :], rows)


def read(data: bytes) -> Sheet:
    try:
        found = [header for header in map(_header, _tables(data)) if header[0]]
        if not found:
            raise Unreadable("no header", "")
        if len(found) > 1:
            raise Unreadable("several sheets", "")
        _score, header, rows = found[0]
        return _sheet(header, rows)
    except (csv.Error, CalamineError, DocumentError) as error:
        raise Unreadable("damaged", str(error)) from None


def _sheet(header: list[str], lines: Iterator[tuple[int, list[str]]]) -> Sheet:
    columns = [_column(cell) for cell in header]
    if twice := [
        cell for cell, column in zip(header, columns, strict=True) if column and columns.count(column) > 1
    ]:
        raise Unreadable("repeated column", ", ".join(twice))
    key, rows = next(key for key in _KEYS if key in columns), list[Row]()
    for number, line in lines:
        first = next(filter(None, line), "")
        if not first or line == header or first.startswith("# ") or _TOTAL.fullmatch(first):
            continue
        if len(rows) == MAX_PEOPLE:
            raise Unreadable("too many", str(MAX_PEOPLE))
        cells = dict.fromkeys(_HEADERS, "") | {c: cell for c, cell in zip(columns, line, strict=False) if c}
        rows.append(Row(number, cells | {"username": cells[key]}, any(line[len(header) :])))
    if not rows:
        raise Unreadable("nobody", "")
    unused = ("", "" if key == "number" else "number")
    return Sheet(
        rows, [cell for cell, column in zip(header, columns, strict=True) if cell and column in unused]
    )
