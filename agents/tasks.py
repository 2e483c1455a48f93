from datetime import timedelta

from celery import shared_task
from django.core.management import call_command
from django.db.models.functions import Now

from agents import retention
from agents.models import Process
from agents.turns.lifecycle import RUN_TURN
from agents.turns.runner import runner
from tools import runtime
from tools.instant import InstantTask


@shared_task(name=RUN_TURN, base=InstantTask)
def run_turn(turn_id: int, queue: str) -> None:
    runtime.call_soon(runner.wake, turn_id, queue)


@shared_task(name="agents.tidy")
def tidy() -> None:
    Process.objects.filter(expires_at__lt=Now() - timedelta(hours=1)).delete()
    call_command("clearsessions")
    retention.enforce()
