"""Pictures in a form that every vision model takes. `for_model` belongs in a child process."""

import io
import re

from tools.documents.errors import DocumentError

MAX_SIDE = 2000
MAX_BYTES = 3 * 2**20

_SIGNATURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*", re.DOTALL
)


def is_image(data: bytes) -> bool:
    return bool(_SIGNATURE.match(data))


def for_model(data: bytes) -> tuple[bytes, str]:
    """An upright PNG or JPEG of bounded size, and its file extension."""
    from PIL import Image, ImageOps

    try:
        original = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF"))
        original.thumbnail((MAX_SIDE, MAX_SIDE))
        upright = ImageOps.exif_transpose(original).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise DocumentError(
            "This is not a picture that can be read: PNG, JPEG, GIF, WebP, BMP or TIFF"
        ) from None
    picture = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
    if original.format not in ("JPEG", "MPO"):
        picture.save(png := io.BytesIO(), "PNG")
        if png.tell() <= MAX_BYTES:
            return png.getvalue(), "png"
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=85)
    return jpeg.getvalue(), "jpg"
