"""Storing vectors, and finding the nearest: by pgvector where it is installed, otherwise with NumPy."""

from collections.abc import Sequence
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL
lazy import numpy

from memory.models.base import Searchable

COMPARED = 300  # without pgvector, the rows with the likest signs whose whole vectors are compared


def _signs(vector: Sequence[float]) -> bytes:
    return numpy.packbits(numpy.asarray(vector) > 0).tobytes()


@transaction.atomic
def store(rows: Sequence[Searchable], vectors: Sequence[Sequence[float] | None], embedder: str) -> None:
    for row, vector in zip(rows, vectors, strict=True):
        unchanged = type(row).objects.filter(pk=row.pk, text=row.text)
        unchanged.update(embedded_with=embedder, vector=vector, signs=_signs(vector) if vector else None)


def has_pgvector() -> bool:
    if connection.vendor != "postgresql":
        return False
    with connection.cursor() as cursor:
        cursor.execute("SELECT to_regtype('vector') IS NOT NULL")
        return bool(cursor.fetchone()[0])


def nearest(rows: QuerySet[Any], query: Sequence[float], limit: int) -> dict[int, float]:
    """The cosine of each of the nearest rows, nearest first."""
    rows = rows.filter(signs__isnull=False)
    if has_pgvector():
        cosine = "CASE cardinality(vector) WHEN %s THEN vector::vector <=> %s::real[]::vector ELSE 2 END"
        measured = rows.annotate(distance=RawSQL(cosine, [len(query), list(query)])).order_by("distance")
        return {pk: 1 - distance for pk, distance in measured.values_list("pk", "distance")[:limit]}

    wanted = numpy.frombuffer(_signs(query), numpy.uint8)
    found = [row for row in rows.values_list("pk", "signs") if len(row[1]) == len(wanted)]
    signs = numpy.frombuffer(b"".join(row[1] for row in found), numpy.uint8).reshape(-1, len(wanted))
    likest = numpy.bitwise_count(signs ^ wanted).sum(axis=1).argsort()[:COMPARED]
    chosen = rows.model.objects.filter(pk__in=[found[n][0] for n in likest]).values_list("pk", "vector")
    whole = {pk: vector for pk, vector in chosen if vector and len(vector) == len(query)}
    matrix = numpy.array(list(whole.values()), numpy.float32).reshape(-1, len(query))
    cosines = matrix @ query / (numpy.linalg.norm(matrix, axis=1) * numpy.linalg.norm(query) + 1e-12)
    return dict(sorted(zip(whole, cosines.tolist(), strict=True), key=lambda pair: -pair[1])[:limit])
