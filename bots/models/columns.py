"""What a platform says, as a column can hold it."""

import hashlib

from tools.text import storable


def key_of(external_id: str) -> str:
    if len(external_id) <= 300 and storable(external_id) == external_id:
        return external_id
    return hashlib.sha256(external_id.encode(errors="surrogatepass")).hexdigest()


def one_line(name: str, length: int) -> str:
    return " ".join(storable(name).split())[:length]
