"""Pictures in a form that every vision model takes. `for_model` belongs in a child process."""

import io
import re
from pathlib import Path

lazy from PIL import Image, ImageOps

from tools.documents.errors import DocumentError

MAX_SIDE = 2000
MAX_BYTES = 3 * 2**20

_SIGNATURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*", re.DOTALL
)


def is_image(data: bytes) -> bool:
    return bool(_SIGNATURE.match(data))


def flattened(
    source: Path | bytes, longest_side: int, formats: tuple[str, ...]
) -> tuple[Image.Image, str | None]:
    """The picture upright, on white and no larger than this, and the format that it had."""
    try:
        with Image.open(
            io.BytesIO(source) if isinstance(source, bytes) else source, formats=formats
        ) as original:
            original.thumbnail((longest_side, longest_side))
            upright = ImageOps.exif_transpose(original).convert("RGBA")
    except OSError, ValueError, SyntaxError, Image.DecompressionBombError:
        raise DocumentError(
            "This is not a picture that can be read: PNG, JPEG, GIF, WebP, BMP or TIFF"
        ) from None
    return Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert(
        "RGB"
    ), original.format


def for_model(data: bytes) -> tuple[bytes, str]:
    """An upright PNG or JPEG of bounded size, and its file extension."""
    picture, original_format = flattened(data, MAX_SIDE, ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF"))
    if original_format not in ("JPEG", "MPO"):
        picture.save(png := io.BytesIO(), "PNG")
        if png.tell() <= MAX_BYTES:
            return png.getvalue(), "png"
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=85)
    return jpeg.getvalue(), "jpg"
