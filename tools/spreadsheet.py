import csv
from collections.abc import Iterable
from typing import Any

from django.http import HttpResponse
from django.utils.http import content_disposition_header


def csv_response(name: str, lines: Iterable[Iterable[Any]]) -> HttpResponse:
    """A CSV download that Excel opens as UTF-8 in any locale, with no cell read as a formula."""
    headers = {"Content-Disposition": content_disposition_header(True, name) or ""}
    response = HttpResponse("\ufeff", content_type="text/csv; charset=utf-8", headers=headers)
    csv.writer(response).writerows(map(_as_text, line) for line in lines)
    return response


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@＝＋－＠")) else cell
