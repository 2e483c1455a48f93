from memory.admin import knowledge, memories

__all__ = ["knowledge", "memories"]
