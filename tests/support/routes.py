from django.contrib.admindocs.views import simplify_regex
from django.urls import URLResolver, get_resolver


def routes(patterns=None, prefix=""):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, prefix + str(pattern.pattern))
        else:
            yield simplify_regex(prefix + str(pattern.pattern))
