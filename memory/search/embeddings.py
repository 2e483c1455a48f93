"""Calls to an OpenAI-compatible embeddings endpoint."""

import asyncio
import time
from collections.abc import Sequence
from decimal import Decimal

import orjson

from agents import model_calls, tokens
from agents.models import ChatModel, ModelCall
from agents.usage import budgets
from agents.wires.connections import connect, parse_body
from agents.wires.errors import Fault, explain
from agents.wires.presets import api_roots
from agents.wires.types import Failure, ModelError
from memory.models.base import Embeds
from tools import configuration
from tools.runtime import db

BATCH = 10  # DashScope takes no more
INPUT_CHARACTERS = 2000


@configuration.cached
def price_of(provider_id: int | None, name: str) -> Decimal | None:
    """Per million tokens: the input price under Models."""
    listed = ChatModel.objects.filter(provider=provider_id, name=name)
    return listed.values_list("input_price", flat=True).first()


def _book(source: Embeds, call: ModelCall) -> None:
    if (price := price_of(source.embedding_provider_id, source.embedding_model)) is not None:
        call.cost = call.input_tokens * price / 1_000_000
    model_calls.record(call)


async def embed(
    source: Embeds,
    texts: Sequence[str],
    seconds: float,
    agent_id: int | None = None,
    person_id: int | None = None,
) -> list[list[float]]:
    """One vector for each text. Raises ModelError, or Refused when a budget is used up."""
    assert source.embedding_provider
    await db(budgets.check, person_id, agent_id)
    endpoint, started = source.embedding_provider.endpoint, time.monotonic()
    label = f"{endpoint.name}/{source.embedding_model}"
    inputs = [text[:INPUT_CHARACTERS] for text in texts]
    request = orjson.dumps({"model": source.embedding_model, "input": inputs, "encoding_format": "float"})
    try:
        connection = await connect(endpoint, api_roots(endpoint.base_url, "chat")[0], "")
        try:
            async with asyncio.timeout(seconds):
                response = await connection.post("/embeddings", request)
                try:
                    body = parse_body(await response.aread())
                finally:
                    await response.aclose()
        except connection.read_errors as error:
            raise Fault(str(error) or "No answer in time.", kind=Failure.UNREACHABLE) from None
    except Fault as fault:
        raise explain(fault, endpoint, label) from None
    try:
        rows = sorted(body["data"], key=lambda row: row.get("index", 0))
        vectors = [list(map(float, row["embedding"])) for row, _text in zip(rows, texts, strict=True)]
        used = int((body.get("usage") or {}).get("prompt_tokens") or 0)
    except TypeError, KeyError, ValueError, AttributeError:
        vectors = []
    if not vectors or not all(vectors):
        raise ModelError(Failure.EMPTY, label, "The answer holds no embeddings.")
    took = round((time.monotonic() - started) * 1000)
    call = ModelCall(
        person_id=person_id,
        agent_id=agent_id,
        purpose="embedding",
        model=label,
        input_tokens=used or sum(map(tokens.in_text, inputs)),
        cached_tokens=0,
        output_tokens=0,
        first_token_ms=took,
        total_ms=took,
    )
    await db(_book, source, call)
    return vectors
