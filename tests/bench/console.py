"""The console and every admin list, with a million messages stored."""

import os
import subprocess
import sys
import time
from datetime import timedelta
from statistics import median

CONVERSATIONS, TURNS_EACH = 25_000, 20


def run(report):
    """In a process of its own, which is Django with a scratch home."""
    environment = os.environ | {"DJANGO_SETTINGS_MODULE": "tests.settings"}
    output = subprocess.run(
        [sys.executable, "-m", __name__], env=environment, check=True, stdout=subprocess.PIPE, text=True
    )
    for line in output.stdout.splitlines():
        name, value, unit = line.split("\t")
        report(name, float(value), unit)


def multiply(row, count, **columns):
    """Copies of one row, made by the database. `n` counts them from 1."""
    from django.db import connection

    meta = row._meta
    names = [
        field.column for field in meta.concrete_fields if not field.primary_key or field.column in columns
    ]
    values = ", ".join(columns.get(name, f'"{name}"') for name in names)
    with connection.cursor() as cursor:
        cursor.execute(
            f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count}) "
            f"INSERT INTO {meta.db_table} ({', '.join(f'`{name}`' for name in names)}) SELECT {values} "
            f"FROM numbers, (SELECT * FROM {meta.db_table} LIMIT 1)"
        )


def fill():
    from django.utils import timezone

    from agents.conversations import append
    from agents.gate import audit
    from agents.models import HourlyCount, ModelCall, Turn
    from agents.transcript import text_part
    from bots.models import Delivery, Inbound
    from bots.webchat.access import open_with
    from tests.support.factories import BotFactory, PersonFactory

    admin, bot, turns = PersonFactory(admin=True), BotFactory(), CONVERSATIONS * TURNS_EACH
    PersonFactory.create_batch(300)
    conversation = open_with(admin, bot.name, title="Motor temperatures")
    turn = Turn.objects.create(conversation=conversation, state="done", active=False)
    message = append(conversation, "user", [text_part("word " * 30)], turn=turn)
    used = dict.fromkeys(
        ["input_tokens", "cached_tokens", "output_tokens", "first_token_ms", "total_ms"], 100
    )
    of_conversation = f"printf('%032x', n % {CONVERSATIONS} + 1)"
    multiply(conversation, CONVERSATIONS, id="printf('%032x', n)", person_id="n % 300 + 1")
    multiply(turn, turns, conversation_id=of_conversation)
    multiply(message, 2 * turns, conversation_id=of_conversation, position="n", turn_id="n / 2 + 1")
    multiply(ModelCall.objects.create(person=admin, agent=bot.agent, turn=turn, **used), turns, turn_id="n")
    multiply(audit.record("tool call", admin, "bash", conversation), turns // 2)
    inbound = Inbound.objects.create(
        bot=bot, chat=conversation.chat, external_id="m", state="accepted", payload=""
    )
    multiply(inbound, turns, external_id="'m' || n")
    delivery = Delivery.objects.create(bot=bot, chat=conversation.chat, state="delivered")
    multiply(delivery, turns, origin_id="n")
    hours = [timezone.now() - timedelta(hours=back) for back in range(24 * 365)]
    HourlyCount.objects.bulk_create(
        HourlyCount(hour=h, name=n, value=9) for h in hours for n in [*used, "turns", "cost"]
    )
    return admin


def main():
    import django

    django.setup()
    from django.contrib.admin import site
    from django.db import connection, transaction
    from django.test import Client
    from django.test.utils import CaptureQueriesContext
    from django.urls import reverse

    from mozi_site.installation import migrate

    migrate()
    client = Client()
    with transaction.atomic():
        client.force_login(fill())
    lists = [
        reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        for model in site._registry
    ]
    results = {}
    for path in ("/control", "/control?by=day", *lists):
        times = []
        for _ in range(3):
            with CaptureQueriesContext(connection) as queries:
                start = time.perf_counter()
                assert client.get(path, follow=True).status_code == 200
                times.append((time.perf_counter() - start) * 1000)
        results[path] = median(times), len(queries)
    for path in dict.fromkeys(
        ["/control", "/control?by=day", *sorted(results, key=results.get, reverse=True)[:5]]
    ):
        print(f"{path}\t{results[path][0]}\tms, {results[path][1]} queries")


if __name__ == "__main__":
    main()
