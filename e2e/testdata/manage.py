"""A whole Django site. It prints the id of each event that it accepts."""
import json
import sys

from django.conf import settings
from django.core.management import execute_from_command_line
from django.http import HttpResponse
from django.urls import path

STATUS = 200


def hook(request):
    print(json.loads(request.body)["id"] + "\n", end="", flush=True)
    return HttpResponse(status=STATUS)


urlpatterns = [path("hook", hook)]
settings.configure(DEBUG=True, ALLOWED_HOSTS=["*"], ROOT_URLCONF=__name__, SECRET_KEY="test")
execute_from_command_line(sys.argv)
