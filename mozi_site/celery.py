"""The Celery app. Tasks carry ids, and the database is the record, so nothing here needs to be durable."""

import os
from typing import Any

from celery import Celery, signals

lazy from mozi_site.server.node import Node

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "mozi_site.settings")
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")

app = Celery("mozi")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
app.set_default()


@signals.worker_ready.connect
def _serve_beside_plain_worker(**_kwargs: Any) -> None:
    """Only `celery worker` sends this signal. `mozi start` runs a node of its own."""
    node = Node(["worker"])
    node.start()
    signals.worker_shutdown.connect(lambda **_kwargs: node.stop(), weak=False)
