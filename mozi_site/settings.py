"""Settings. Only what is needed to reach the database comes from the environment; the rest is in it."""

import sys
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
import environ
import tzlocal
from django.utils.translation import gettext_lazy as _

from mozi_site import home

django_stubs_ext.monkeypatch()
env = environ.Env()

PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates and static files inside the package; a checkout has them beside it.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent

MOZI_HOME = home.open_home()
SECRET_KEY = home.secret_key(MOZI_HOME)
REDIS_URL = env.str("REDIS_URL", "")
PUBLIC_URL = env.str("MOZI_PUBLIC_URL", "").rstrip("/")
TURN_SLOTS = env.int("MOZI_TURN_SLOTS", 500)
DRAIN_SECONDS = env.int("MOZI_DRAIN_SECONDS", 8)
CHROMIUM = env.str("MOZI_CHROMIUM", "")
CHROMIUM_SANDBOX = env.bool("MOZI_CHROMIUM_SANDBOX", True)
WEATHER_URL = env.str("MOZI_WEATHER_URL", "https://wttr.in")
USER_SKILLS = Path(env.str("MOZI_USER_SKILLS", "") or "~/.agents/skills").expanduser()
SKILL_PATH = [Path(root).expanduser() for root in env.str("MOZI_SKILL_PATH", "").split(":") if root]
CLAWHUB_URL = env.str("MOZI_CLAWHUB_URL", "https://clawhub.ai/api/v1").rstrip("/")
MAX_MESSAGE_CHARACTERS = 100_000
MAX_UPLOAD_BYTES = 50 * 1024 * 1024
DATA_UPLOAD_MAX_MEMORY_SIZE = 20 * 1024 * 1024

MOZI_APPS = [
    "mozi_site",
    "scheduling",
    "bots",
    "boards",
    "memory",
    "agents",
    "tools",
]
INSTALLED_APPS = [
    "unfold",  # first: it replaces the admin site, with whatever was registered before
    *MOZI_APPS,
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "axes",
    "django_celery_beat",
    "ninja",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
    "mozi_site.middleware.LoginRequired",
    "mozi_site.middleware.personal_page",
]
ROOT_URLCONF = "mozi_site.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.template.context_processors.i18n",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
database: dict[str, Any] = (
    env.db_url("DATABASE_URL")
    if env.str("DATABASE_URL", "")
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": home.private_file(MOZI_HOME / "mozi.sqlite3")}
)
if database["ENGINE"].endswith("sqlite3"):
    database["ENGINE"] = "mozi_site.sqlite3"
    database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    }
    DATABASE_THREADS = 1
    # Unfold imports these if it can, and with them 9 MB of PostgreSQL's driver.
    sys.modules.setdefault("django.contrib.postgres.fields", None)  # type: ignore[arg-type]
else:
    database.setdefault("OPTIONS", {})["pool"] = {"min_size": 1, "max_size": 8}
    # A frozen process must lose its row locks as it loses its lease, or nobody could take its turns over.
    database["OPTIONS"].setdefault("options", "-c idle_in_transaction_session_timeout=10s")
    database["CONN_HEALTH_CHECKS"] = True
    DATABASE_THREADS = 4
DATABASES = {"default": database}

if REDIS_URL:
    CELERY_BROKER_URL = REDIS_URL
    layer = {"BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer", "CONFIG": {"hosts": [REDIS_URL]}}
else:
    CELERY_BROKER_URL = "memory://localhost"
    CELERY_BROKER_TRANSPORT = "mozi_site.server.broker:Transport"
    layer = {"BACKEND": "mozi_site.server.layer.LocalChannelLayer", "CONFIG": {"capacity": 1000}}
CHANNEL_LAYERS = {"default": layer}
CELERY_TASK_QUEUES: dict[str, Any] = {
    name: {"routing_key": name} for name in ("chat", "scheduled", "indexing")
}
CELERY_TASK_DEFAULT_QUEUE = "scheduled"
CELERY_TASK_ROUTES = {"memory.*": {"queue": "indexing"}}
CELERY_WORKER_POOL = "mozi_site.server.pool:Pool"
CELERY_WORKER_CONCURRENCY = 4
CELERY_WORKER_PREFETCH_MULTIPLIER = 0  # no limit, or slow tasks would hold up the wake-ups behind them
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_TASK_IGNORE_RESULT = True
CELERY_RESULT_EXPIRES = None
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_TRANSPORT_OPTIONS = {"max_retries": 0, "socket_connect_timeout": 2}
CELERY_BEAT_SCHEDULER = "mozi_site.server.beat:Scheduler"
CELERY_TIMEZONE = "UTC"  # beat only counts seconds, which a change of the clocks must not upset

AUTH_USER_MODEL = "agents.Person"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "/"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=5)
# An office shares one address, so an address alone would lock out everyone in it.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_TEMPLATE = "registration/locked.html"
AXES_ENABLE_ADMIN = False
SESSION_COOKIE_NAME = "mozi_session"

# Without a public address, staff reach the server by whatever name the machine has on their network.
ALLOWED_HOSTS = ["*"]
if PUBLIC_URL:
    public = urlsplit(PUBLIC_URL)
    ALLOWED_HOSTS = [public.hostname or "", "localhost", "127.0.0.1", "[::1]"]
    CSRF_TRUSTED_ORIGINS = [f"{public.scheme}://{public.netloc}"]
    if public.scheme == "https":
        SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
        SECURE_HSTS_SECONDS = 180 * 24 * 3600
        # The proxy redirects to HTTPS, and other sites under the company's domain are not ours to bind to it.
        SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W008", "security.W021"]
        SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")

TIME_ZONE = tzlocal.get_localzone_name() or "UTC"
LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
LOCALE_PATHS = [PACKAGE / "locale"]

NINJA_PAGINATION_CLASS = "agents.api.paging.Paging"
NINJA_PAGINATION_MAX_LIMIT = NINJA_MAX_PER_PAGE_SIZE = 1000
UNFOLD = {
    "SITE_TITLE": "Mozi",
    "SITE_HEADER": "Mozi",
    "SITE_SUBHEADER": _("Administration"),
    "SITE_ICON": "/static/mozi/logo.svg",
    "SITE_FAVICONS": [{"rel": "icon", "href": "/static/mozi/logo.svg", "type": "image/svg+xml"}],
    "DASHBOARD_CALLBACK": "mozi_site.console.page.fill",
    "COLORS": {
        "primary": {
            "50": "#f0fdfa",
            "100": "#ccfbf1",
            "200": "#99f6e4",
            "300": "#5eead4",
            "400": "#2dd4bf",
            "500": "#14a394",
            "600": "#0d6d65",
            "700": "#0b5c55",
            "800": "#0a4b46",
            "900": "#083c38",
            "950": "#042f2e",
        }
    },
    "STYLES": ["/static/mozi/admin.css"],
    "SIDEBAR": {"navigation": "mozi_site.menu.sidebar"},
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"()": "mozi_site.logs.Formatter", "fmt": "%(asctime)s %(levelname)s %(name)s: %(message)s"}
    },
    "handlers": {
        "console": {"class": "logging.StreamHandler", "formatter": "plain"},
        "file": {
            "class": "mozi_site.logs.SharedFile",
            "delay": True,
            "filename": MOZI_HOME / "logs" / "mozi.log",
            "maxBytes": 10 * 1024 * 1024,
            "backupCount": 5,
            "encoding": "utf-8",
            "formatter": "plain",
        },
    },
    # Libraries stay at warnings: below that, SDKs log whole requests and addresses that hold tickets.
    "root": {"handlers": ["console", "file"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        **{app: {"level": env.str("LOG_LEVEL", "").upper() or "INFO"} for app in MOZI_APPS},
    },
}
