"""Calls to an OpenAI-compatible embeddings endpoint."""

import asyncio
import time
from collections.abc import Sequence

import orjson

from agents.models import ModelCall
from agents.wires.connections import connect, parse_body
from agents.wires.errors import Fault, explain
from agents.wires.presets import api_roots
from agents.wires.types import Failure, ModelError
from memory.models.base import Embeds
from tools.runtime import db

BATCH = 10  # DashScope takes no more
INPUT_CHARACTERS = 2000


async def embed(
    source: Embeds,
    texts: Sequence[str],
    seconds: float,
    agent_id: int | None = None,
    person_id: int | None = None,
) -> list[list[float]]:
    """One vector for each text. Raises ModelError."""
    assert source.embedding_provider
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
        tokens = int((body.get("usage") or {}).get("prompt_tokens") or 0)
    except (TypeError, KeyError, ValueError, AttributeError):
        vectors = []
    if not vectors or not all(vectors):
        raise ModelError(Failure.EMPTY, label, "The answer holds no embeddings.")
    took = round((time.monotonic() - started) * 1000)
    await db(
        ModelCall.objects.create,
        person_id=person_id,
        agent_id=agent_id,
        purpose="embedding",
        model=label,
        input_tokens=tokens,
        cached_tokens=0,
        output_tokens=0,
        first_token_ms=took,
        total_ms=took,
    )
    return vectors
