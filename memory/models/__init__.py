from memory.models.knowledge import Collection, Document, Edition, Passage, Upload
from memory.models.memories import Excerpt, Forgotten, Memory, MemorySettings, Progress

__all__ = [
    "Collection",
    "Document",
    "Edition",
    "Excerpt",
    "Forgotten",
    "Memory",
    "MemorySettings",
    "Passage",
    "Progress",
    "Upload",
]
