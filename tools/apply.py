"""How one kind of row appears in the file of `mozi apply` and `mozi export`."""

from typing import Any, ClassVar

from django.contrib.auth.models import Group
from django.core.exceptions import ObjectDoesNotExist, ValidationError
from django.db import models
from django.utils.translation import gettext as _

from tools.secrets import SecretField

Entry = dict[str, Any]

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def problem(field: str, message: str) -> ValidationError:
    return ValidationError({field: message})


def as_list(field: str, value: Any) -> list[Any]:
    if isinstance(value, dict):
        raise problem(field, _("Expected a list."))
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def related(field: str, model: Any, name: Any) -> Any:
    """The row that an entry names. Groups are created as they are named."""
    if not isinstance(name, str | int) or not (name := str(name).strip()) or len(name) > 150:
        raise problem(field, _("Expected a name."))
    if model is Group:
        return Group.objects.get_or_create(name=name)[0]
    manager = model._default_manager
    try:
        return (
            manager.get_by_natural_key(name)
            if hasattr(manager, "get_by_natural_key")
            else manager.get(name=name)
        )
    except ObjectDoesNotExist:
        message = _("There is no %(kind)s named “%(name)s”.") % {
            "kind": model._meta.verbose_name,
            "name": name,
        }
        raise problem(field, message) from None


class Section[M: models.Model]:
    """Subclass it, name the model and its fields, and return an instance from the `apply_sections` hook."""

    name: ClassVar[str]
    model: type[M]
    order: ClassVar[int] = 50  # a section comes after those that it refers to
    key: ClassVar[str] = "name"
    fields: ClassVar[tuple[str, ...]] = ()  # model fields; related rows go by their names
    extra: ClassVar[tuple[str, ...]] = ()  # keys that the subclass reads itself, in assign() or relate()

    def rows(self) -> models.QuerySet[M]:
        return self.model._default_manager.order_by("pk")

    def find(self, entry: Entry) -> M:
        """The stored row that this entry describes, or a new one."""
        if entry.get(self.key) in (None, ""):
            raise problem(self.key, _("This field is required."))
        lookup = {self.key: str(entry[self.key]).strip()}
        return self.rows().filter(**lookup).first() or self.model(**lookup)

    def apply(self, row: M, entry: Entry) -> None:
        """Fields that the entry leaves out keep their values."""
        self.check_keys(entry)
        self.assign(row, entry)
        row.full_clean()
        row.save()
        self.relate(row, entry)

    def check_keys(self, entry: Entry) -> None:
        known = (self.key, *self.fields, *self.extra)
        for name in entry:
            if name not in known:
                raise problem(str(name), _("Unknown field. The fields are: %s.") % ", ".join(known))

    def assign(self, row: M, entry: Entry) -> None:
        for field in self._model_fields():
            if field.name in entry and not field.many_to_many:
                setattr(row, field.name, self.convert(field, entry[field.name]))

    def relate(self, row: M, entry: Entry) -> None:
        for field in self._model_fields():
            if field.name in entry and field.many_to_many:
                names = as_list(field.name, entry[field.name])
                getattr(row, field.name).set([related(field.name, field.related_model, n) for n in names])

    def convert(self, field: Any, value: Any) -> Any:
        if value is None:
            return field.get_default()
        if field.is_relation:
            return related(field.name, field.related_model, value)
        if isinstance(field, models.DecimalField):
            return str(value)  # as typed, not as the nearest binary fraction
        if isinstance(field, models.BooleanField):
            return _BOOLEANS.get(str(value).lower(), value)
        if isinstance(field, models.CharField | models.TextField) or type(field) is SecretField:
            if not isinstance(value, str | int) or isinstance(value, bool):
                raise problem(field.name, _("Expected text. Put the value in quotes."))
            return str(value).strip().lower() if field.choices and _lower_case(field) else str(value).strip()
        return value

    def dump(self, row: M, *, secrets: bool = False) -> Entry:
        """The entry that describes this row, without what is at its default."""
        entry = {self.key: str(getattr(row, self.key))}
        for field in self._model_fields():
            value = getattr(row, field.name)
            if field.many_to_many:
                value = sorted(map(str, value.all())) or None
            elif field.is_relation and value is not None:
                value = str(value)
            if (
                value is not None
                and value != field.get_default()
                and (secrets or not isinstance(field, SecretField))
            ):
                entry[field.name] = value
        return entry

    def _model_fields(self) -> list[Any]:
        return [self.model._meta.get_field(name) for name in self.fields]


def _lower_case(field: Any) -> bool:
    return all(str(value) == str(value).lower() for value, _label in field.flatchoices)
