"""Where a linked device's keys are kept. Whoever can read them can act as the account."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction


def folder_of(bot_id: int) -> Path:
    return Path(settings.MOZI_HOME) / "whatsapp" / str(bot_id)


def delete_with_bot(instance: Any, **signal: Any) -> None:
    transaction.on_commit(partial(shutil.rmtree, folder_of(instance.pk), ignore_errors=True))
