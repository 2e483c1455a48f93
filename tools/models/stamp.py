from django.db import models


class ConfigurationStamp(models.Model):
    """One row, rewritten with every change of configuration, by which each process checks its caches."""

    value = models.CharField(max_length=32)

    class Meta:
        default_permissions = ()
