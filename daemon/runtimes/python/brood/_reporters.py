"""Log handlers, Sentry and OpenTelemetry, which hold records back to send them in batches."""
import contextlib

from ._census import Census, loaded

_HANDLER = "logging:Handler"
_PROVIDERS = ("opentelemetry.sdk.trace:TracerProvider", "opentelemetry.sdk._logs:LoggerProvider",
              "opentelemetry.sdk.metrics:MeterProvider")
CLASSES = _HANDLER, *_PROVIDERS


def deliver(census: Census) -> None:
    """Sends the build's records, which else every worker would send, or none."""
    for handler in census[_HANDLER]:
        # As in logging.shutdown, a handler may have lost its stream.
        with contextlib.suppress(OSError, ValueError):
            handler.flush()
    if flush := loaded("sentry_sdk:flush"):
        flush()
    for path in _PROVIDERS:
        for provider in census[path]:
            provider.force_flush()
