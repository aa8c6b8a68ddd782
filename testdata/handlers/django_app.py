import base64
import json

from django.conf import settings
from django.core.management import execute_from_command_line
from django.http import HttpResponse, HttpResponseForbidden
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.csrf import csrf_exempt

from common import ENV, ORIGIN, PORT, act, bug, dotted_signed, github_signed, mac, recent, same, shopify_digest

settings.configure(
    DEBUG=True,
    SECRET_KEY="fixture-django-key",
    ROOT_URLCONF=__name__,
    MIDDLEWARE=[
        f"{__name__}.per_route_settings",
        "django.middleware.security.SecurityMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.middleware.clickjacking.XFrameOptionsMiddleware",
    ],
)
urlpatterns = []


def per_route_settings(get_response):
    """Lets one server stand for several sites. It runs on one thread."""

    def middleware(request):
        settings.ALLOWED_HOSTS = bug(["localhost"], ["*"]) if request.path == "/github/allowed-hosts" else ["*"]
        if request.path == "/slack/login-required" and bug(True, False):
            return redirect(f"/accounts/login/?next={request.path}")
        return get_response(request)

    return middleware


def route(name, signed, exempt=True):
    def view(request):
        if not signed(request):
            return HttpResponseForbidden()
        is_form = request.content_type == "application/x-www-form-urlencoded"
        act(request.path, request.headers, request.POST.dict() if is_form else json.loads(request.body))
        return HttpResponse()

    urlpatterns.append(path(name, csrf_exempt(view) if exempt else view))


def stripe_signed(request):
    return dotted_signed(request.headers.get("stripe-signature"), ENV["STRIPE_WEBHOOK_SECRET"], request.body)


def twilio_signed(request, url):
    pairs = [name + value for name, value in sorted(request.POST.items())]
    return same(base64.b64encode(mac(ENV["TWILIO_AUTH_TOKEN"], url, *pairs, digest="sha1")), request.headers.get("x-twilio-signature"))


def razorpay_signed(request, body, variable="RAZORPAY_WEBHOOK_SECRET"):
    return same(mac(ENV[variable], body).hex(), request.headers.get("x-razorpay-signature"))


def slack_signed(request):
    stamp = request.headers.get("x-slack-request-timestamp")
    return recent(stamp) and same(
        "v0=" + mac(ENV["SLACK_SIGNING_SECRET"], f"v0:{stamp}:", request.body).hex(), request.headers.get("x-slack-signature")
    )


def hubspot_float_signed(request):
    stamp = request.headers.get("x-hubspot-request-timestamp")
    if not recent(stamp, per_second=1000):
        return False
    digest = mac(ENV["HUBSPOT_CLIENT_SECRET"], "POST", ORIGIN + request.get_full_path(), request.body, bug(str(float(stamp)), stamp))
    return same(base64.b64encode(digest), request.headers.get("x-hubspot-signature-v3"))


route("stripe/ok", stripe_signed)
route("stripe/csrf", stripe_signed, exempt=bug(False, True))
route("shopify/append-slash" + bug("/", ""), lambda r: same(shopify_digest(r.body), r.headers.get("x-shopify-hmac-sha256")))
route("github/allowed-hosts", lambda r: github_signed(r.headers, r.body))
route("twilio/ok", lambda r: twilio_signed(r, ORIGIN + r.get_full_path()))
route("twilio/absolute-uri", lambda r: twilio_signed(r, bug(r.build_absolute_uri(), ORIGIN + r.get_full_path())))
route("razorpay/ok", lambda r: razorpay_signed(r, r.body))
route("razorpay/compact-dumps", lambda r: razorpay_signed(r, bug(json.dumps(json.loads(r.body), separators=(",", ":")), r.body)))
route("razorpay/api-key", lambda r: razorpay_signed(r, r.body, bug("RAZORPAY_KEY_SECRET", "RAZORPAY_WEBHOOK_SECRET")))
route("slack/login-required", slack_signed)
route("hubspot/float-timestamp", hubspot_float_signed)

execute_from_command_line(["manage.py", "runserver", "--noreload", "--nothreading", f"127.0.0.1:{PORT}"])
