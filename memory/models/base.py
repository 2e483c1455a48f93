"""What memories, past conversations and documents share."""

import re
from array import array
from collections.abc import Iterable
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _

from agents.models import Provider
from memory.search import fulltext
from tools import words

_LABEL = re.compile(r"([^\s:：]{1,30}) ?[:：]")


class VectorField(models.Field[Any, Any]):
    """A list of floats: packed on SQLite, and on PostgreSQL an array, which pgvector can read."""

    def db_type(self, connection: Any) -> str:
        return "real[]" if connection.vendor == "postgresql" else "blob"

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> Any:
        return value if value is None or connection.vendor == "postgresql" else array("f", value).tobytes()

    def from_db_value(self, value: Any, _expression: Any, _connection: Any) -> Any:
        return array("f", value) if isinstance(value, bytes) else value


class SearchableManager(models.Manager[Any]):
    def get_queryset(self) -> models.QuerySet[Any]:
        return super().get_queryset().defer("tokens", "signs", "vector")


class Searchable(models.Model):
    """A row of text on a shelf. Rights are granted by shelf, and a search reads only the shelves it is given."""

    shelf = models.CharField(max_length=24)
    position = models.PositiveIntegerField()
    run = models.PositiveIntegerField()  # rows that follow on from each other share one
    label = models.CharField(max_length=words.LONGEST_TERM, default="")  # the term of "Label: text"
    text = models.TextField(_("text"))
    tokens = models.TextField()
    embedded_with = models.CharField(max_length=230, default="")
    signs = models.BinaryField(null=True)  # one bit for each number of the vector
    vector = VectorField(null=True)

    objects = SearchableManager()

    class Meta:
        abstract = True
        indexes = [
            models.Index(fields=["shelf", "position"], name="%(class)s_in_order"),
            models.Index(fields=["shelf", "embedded_with", "signs", "id"], name="%(class)s_signs"),
        ]

    def index(self, terms: Iterable[str]) -> None:
        """Make the row findable by these terms, once it is saved."""
        self.tokens = " ".join(["", *(fulltext.token(self.shelf, term) for term in terms), ""])
        heading = _LABEL.match(self.text)
        self.label = "".join(words.terms(heading[1])[-1:]) if heading else ""
        self.embedded_with, self.signs, self.vector = "", None, None

    @classmethod
    def next_position(cls, shelf: str) -> int:
        last = cls.objects.filter(shelf=shelf).aggregate(last=models.Max("position"))["last"]
        return 0 if last is None else int(last) + 1


class Embeds(models.Model):
    """Names the embedding model for some rows."""

    embedding_provider = models.ForeignKey(
        Provider,
        models.PROTECT,
        verbose_name=_("embedding provider"),
        null=True,
        blank=True,
        related_name="+",
        help_text=_("Optional: search then also goes by meaning. This provider is sent all of the text."),
    )
    embedding_model = models.CharField(
        _("embedding model"), max_length=200, blank=True, help_text=_("Its id, such as bge-m3.")
    )

    class Meta:
        abstract = True

    def save(self, **kwargs: Any) -> None:
        super().save(**kwargs)
        for rows in self.searchables():
            rows.exclude(embedded_with__in=["", self.embedder]).update(embedded_with="")

    def clean(self) -> None:
        if bool(self.embedding_provider) != bool(self.embedding_model):
            raise ValidationError({"embedding_model": _("Give both the provider and the model, or neither.")})
        if self.embedding_provider and self.embedding_provider.endpoint.wire == "anthropic":
            raise ValidationError({"embedding_provider": _("Embeddings need an OpenAI-compatible provider.")})

    @property
    def embedder(self) -> str:
        return f"{self.embedding_provider_id}/{self.embedding_model}" if self.embedding_provider_id else ""

    def searchables(self) -> list[models.QuerySet[Any]]:
        raise NotImplementedError


class Claimable(models.Model):
    """Background work that one process has at a time. It is free again when that process's lease runs out."""

    process = models.UUIDField(null=True)
    attempts = models.PositiveIntegerField(default=0)  # since the last stored step

    class Meta:
        abstract = True
