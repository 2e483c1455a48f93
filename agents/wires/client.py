"""Calls a model: retries what is worth retrying, then turns to the fallbacks."""

import asyncio
import logging
import random
import time
from collections.abc import Sequence

from agents.events import Emit
from agents.wires.connections import close_clients, connect, parse_body, warm_up
from agents.wires.errors import Fault, explain
from agents.wires.exchange import Exchange
from agents.wires.plan import Plan
from agents.wires.presets import api_roots, quirks_of
from agents.wires.types import Endpoint, Failure, ModelError, Reply, Request, Target
from tools.text import storable

__all__ = ["close_clients", "complete", "list_models", "warm_up"]

logger = logging.getLogger(__name__)

BACKOFF_SECONDS: tuple[float, ...] = (0.3, 1.2)
LONGEST_WAIT = 30.0
LONGEST_WAIT_WITH_FALLBACK = 3.0
RETRY_WINDOW_SECONDS = 120  # a target that has taken this long gets no third try
LIST_SECONDS = 20
_RETRYABLE = (Failure.THROTTLED, Failure.UNREACHABLE, Failure.SERVER, Failure.EMPTY)


async def complete(targets: Sequence[Target], request: Request, emit: Emit) -> Reply:
    """If every target fails, raises the first one's error. An overflow is raised at once."""
    errors: list[ModelError] = []
    for target in targets:
        has_fallback = len(errors) + 1 < len(targets)
        try:
            return await _ask(
                target, request, emit, LONGEST_WAIT_WITH_FALLBACK if has_fallback else LONGEST_WAIT
            )
        except ModelError as error:
            if error.kind is Failure.OVERFLOW:
                raise
            logger.warning("Model call failed: %s", error)
            errors.append(error)
    raise errors[0] if errors else ModelError(Failure.NOT_FOUND, "", "No model is configured.")


async def _ask(target: Target, request: Request, emit: Emit, longest_wait: float) -> Reply:
    plan, started, retries = Plan(target, request), time.monotonic(), 0
    typed_address_error = None
    while True:
        exchange = Exchange(plan, emit)
        try:
            return await _reply(plan, exchange, started)
        except Fault as caught:
            fault = caught
        if exchange.draft.shown:
            emit({"type": "reset"})
        error = explain(fault, target.endpoint, target.label, quota_is_throttle=plan.quirks.quota_is_throttle)
        if not plan.moved:
            typed_address_error = error
        if plan.amend(fault, error.kind):
            logger.warning("Changing the request after: %s", error)
            continue
        if error.kind is Failure.NOT_FOUND and typed_address_error and not fault.names_model:
            raise typed_address_error
        spent = retries == len(BACKOFF_SECONDS) or (
            retries and time.monotonic() - started > RETRY_WINDOW_SECONDS
        )
        if spent or fault.final or error.kind not in _RETRYABLE or (error.retry_after or 0) > longest_wait:
            raise error
        await asyncio.sleep((error.retry_after or BACKOFF_SECONDS[retries]) * random.uniform(1, 1.25))
        retries += 1


async def _reply(plan: Plan, exchange: Exchange, started: float) -> Reply:
    async with plan.target.seat():
        await exchange.run()
    draft = exchange.draft
    entry = exchange.finish()
    plan.remember()
    if not plan.replays:
        entry.replay = {**(entry.replay or {}), "voids_earlier": True}
    if entry.replay:
        entry.replay.update(plan.stamp)
    return Reply(
        entry,
        plan.target,
        draft.usage,
        truncated=draft.truncated,
        first_token_ms=round((draft.first_token_at - started) * 1000),
        total_ms=round((time.monotonic() - started) * 1000),
    )


async def list_models(endpoint: Endpoint) -> list[str]:
    errors = []
    for root in api_roots(endpoint.base_url, endpoint.wire):
        try:
            return await _models_at(endpoint, root)
        except Fault as fault:
            errors.append(explain(fault, endpoint, endpoint.name))
        if errors[-1].kind is not Failure.NOT_FOUND:
            raise errors[-1]
    raise errors[0]


async def _models_at(endpoint: Endpoint, root: str) -> list[str]:
    connection = await connect(endpoint, root, quirks_of(Target(endpoint, "")).anthropic_version)
    try:
        async with asyncio.timeout(LIST_SECONDS):
            response = await connection.get(
                "/models?limit=1000" if endpoint.wire == "anthropic" else "/models"
            )
    except TimeoutError:
        raise Fault(f"No answer in {LIST_SECONDS} seconds.", kind=Failure.UNREACHABLE) from None
    body = parse_body(response.content)
    rows = (body["data"] or []) if isinstance(body, dict) and "data" in body else body
    if not isinstance(rows, list):
        raise Fault(body, kind=Failure.NOT_FOUND if isinstance(body, str) else None)
    ids = (str(row["id"]) for row in rows if isinstance(row, dict) and row.get("id"))
    return sorted({storable(name).removeprefix("models/") for name in ids})  # Gemini adds the prefix
