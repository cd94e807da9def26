"""A Django project in one file, with the usual settings and nothing of brood in it.

Run as a script, it makes its tables and an administrator.
"""
import hashlib
import os
from wsgiref.validate import validator

from django.conf import settings
from django.core.wsgi import get_wsgi_application

settings.configure(
    SECRET_KEY="not a secret", ALLOWED_HOSTS=["example.org"], ROOT_URLCONF=__name__,
    STATIC_URL="/static/", USE_TZ=True,
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    INSTALLED_APPS=[f"django.contrib.{name}" for name in
                    ["admin", "auth", "contenttypes", "sessions", "messages", "staticfiles"]],
    MIDDLEWARE=["django.middleware.security.SecurityMiddleware",
                "django.contrib.sessions.middleware.SessionMiddleware",
                "django.middleware.common.CommonMiddleware",
                "django.middleware.csrf.CsrfViewMiddleware",
                "django.contrib.auth.middleware.AuthenticationMiddleware",
                "django.contrib.messages.middleware.MessageMiddleware",
                "django.middleware.clickjacking.XFrameOptionsMiddleware"],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True,
                "OPTIONS": {"context_processors": [
                    "django.template.context_processors.request",
                    "django.contrib.auth.context_processors.auth",
                    "django.contrib.messages.context_processors.messages"]}}],
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres",
                           "USER": "postgres", "CONN_MAX_AGE": 600}})
application = get_wsgi_application()
validated = validator(application)

from django import http  # noqa: E402
from django.contrib import admin  # noqa: E402
from django.contrib.auth.decorators import login_required  # noqa: E402
from django.contrib.auth.models import User  # noqa: E402
from django.core.management import call_command  # noqa: E402
from django.db import connection  # noqa: E402
from django.urls import path  # noqa: E402


def backend(request):
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid(), %s", [request.GET.get("tag", "")])
        return http.JsonResponse([os.getpid(), *cursor.fetchone()], safe=False)


@login_required
def upload(request):
    file = request.FILES["file"]
    return http.JsonResponse(
        [file.name, hashlib.sha256(file.read()).hexdigest(), request.POST["note"]], safe=False)


urlpatterns = [
    path("admin/", admin.site.urls),
    path("backend", backend),
    path("upload", upload),
    path("download", lambda request: http.FileResponse(open(os.path.abspath("data.bin"), "rb"))),
    path("rows", lambda request: http.StreamingHttpResponse(
        f"{user.username}\n" for user in User.objects.iterator())),
    path("fail", lambda request: 1 / 0),
]

if __name__ == "__main__":
    call_command("migrate", verbosity=0)
    User.objects.create_superuser("admin", password="open sesame")
