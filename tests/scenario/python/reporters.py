"""Reports to Sentry and OpenTelemetry, whose threads deliver long after a job has ended."""
import sentry_sdk
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import brood

address = brood.setting("collector")
sentry_sdk.init(f"http://key@{address}/1", _experiments={"transport_compression_algo": "gzip"})
provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"http://{address}/v1/traces")))
tracer = provider.get_tracer("tests")


@brood.job
def report(name):
    sentry_sdk.capture_message(f"event-of-{name}.")
    tracer.start_span(f"span-of-{name}.").end()
    return name


report("build")
