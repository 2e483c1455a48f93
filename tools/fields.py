from typing import Any

from django.core.serializers.json import DjangoJSONEncoder


class ReadableJSON(DjangoJSONEncoder):
    """Keeps Chinese as it is: half the bytes, and the admin's search can find it."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{**options, "ensure_ascii": False})
