from tools.models.stamp import ConfigurationStamp

__all__ = ["ConfigurationStamp"]
