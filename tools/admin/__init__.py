from tools.admin import web

__all__ = ["web"]
