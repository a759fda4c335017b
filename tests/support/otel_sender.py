"""Exports numbered traces with the real OpenTelemetry SDK, until one is not acknowledged.

Usage: otel_sender.py URL TOKEN COMPRESSION   Prints a line for each batch that was acknowledged.
"""

import sys

from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

BATCH, MOST_BATCHES = 5, 2000
CALL = {"gen_ai.request.model": "big", "gen_ai.usage.input_tokens": 1000}

url, token, compression = sys.argv[1:]
exporter = OTLPSpanExporter(
    f"{url}/v1/traces",
    headers={"Authorization": f"Bearer {token}"},
    compression=Compression(compression),
    timeout=1,
)
finished, provider = InMemorySpanExporter(), TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(finished))
tracer = provider.get_tracer("test")
for _ in range(MOST_BATCHES):
    finished.clear()
    for _ in range(BATCH):
        tracer.start_span("chat", attributes=CALL | {"gen_ai.usage.output_tokens": 1}).end()
    spans = finished.get_finished_spans()
    if exporter.export(spans) != SpanExportResult.SUCCESS:
        break
    print(*(f"{span.context.trace_id:032x}" for span in spans), flush=True)
