"""A server's result as a tool's: text as it is, files into the workspace, and pictures also to the model."""

import asyncio
import base64
import json
import mimetypes
import secrets

from mcp import types

from tools.base import Context, Output, OutputFile
from tools.documents.images import is_image

MAX_PICTURES = 8
MAX_FILES = 50


async def as_output(context: Context, result: types.CallToolResult) -> Output:
    texts: list[str] = []
    encoded: list[tuple[str, str]] = []
    for block in result.content:
        match block:
            case types.TextContent():
                texts.append(block.text)
            case types.ResourceLink():
                texts.append(f"Resource {block.uri}: {block.description or block.name}")
            case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
                texts.append(f"Resource {resource.uri}:\n{resource.text}")
            case types.EmbeddedResource(resource=types.BlobResourceContents() as blob):
                encoded.append((blob.mime_type or "", blob.blob))
            case types.ImageContent() | types.AudioContent():
                encoded.append((block.mime_type, block.data))
    if not texts and result.structured_content is not None:
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    pictures = []
    for media_type, text in encoded[:MAX_FILES]:
        name = secrets.token_hex(4) + (mimetypes.guess_extension(media_type) or ".bin")
        # The call has been made, so a file that cannot be kept must not turn its result into a failure.
        try:
            data = await asyncio.to_thread(base64.b64decode, text)
            if is_image(data):
                pictures.append(OutputFile(name, data))
            await (await context.workspace()).write(f"outputs/{name}", data)
        except (ValueError, OSError) as error:
            texts.append(f"A file ({media_type}) could not be saved: {error}")
        else:
            texts.append(f"Saved outputs/{name} ({media_type}, {len(data)} bytes).")
    if len(encoded) > MAX_FILES:
        texts.append(f"{len(encoded) - MAX_FILES} more files were left out.")
    return Output("\n\n".join(texts), pictures[:MAX_PICTURES], is_error=result.is_error)
