from django.contrib import admin
from django.contrib.auth import views as accounts
from django.urls import path
from django.views.i18n import JavaScriptCatalog

from bots.completions.api import api as completions
from bots.webchat.views import ChangePassword
from mozi_site import health, setup
from mozi_site.api import api
from mozi_site.console import metrics, spending
from tools.hooks import collect

urlpatterns = [
    path("health", health.health),
    path("setup/provider", setup.provider, name="setup-provider"),
    path("setup/<str:token>", setup.account, name="setup"),
    path("login", accounts.LoginView.as_view(), name="login"),
    path("logout", accounts.LogoutView.as_view(), name="logout"),
    path("password", ChangePassword.as_view(), name="password"),
    path("messages.js", JavaScriptCatalog.as_view(packages=["mozi_site"]), name="javascript-catalog"),
    path("control", admin.site.admin_view(admin.site.index), name="console"),
    path("control/spending.csv", spending.export, name="spending"),
    path("metrics", metrics.metrics),
    path("admin/", admin.site.urls),
    path("api/", api.urls),
    path("v1/", completions.urls),
    *collect("urls"),
]
