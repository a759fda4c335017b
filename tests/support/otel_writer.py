"""Writes one set of traces with the real OpenTelemetry SDK, shuffled and split, in each encoding.

Usage: otel_writer.py FOLDER   Prints what the traces hold, as JSON.
"""

import gzip
import json
import random
import sys
from pathlib import Path

from google.protobuf.json_format import MessageToJson
from opentelemetry.exporter.otlp.proto.common._log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

TRACES, PARTS = 30, 3
EVALUATION = "gen_ai.evaluation.result"
PASSED = {"gen_ai.evaluation.name": "review", "gen_ai.evaluation.score.label": "pass"}
CONVENTIONS = [
    ("gen_ai.request.model", "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"),
    ("gen_ai.response.model", "gen_ai.usage.prompt_tokens", "gen_ai.usage.completion_tokens"),
    ("llm.model_name", "llm.token_count.prompt", "llm.token_count.completion"),
]

resource = Resource.create({"service.name": "helpdesk"})
spans, logs = InMemorySpanExporter(), InMemoryLogRecordExporter()
tracers, loggers = TracerProvider(resource=resource), LoggerProvider(resource=resource)
tracers.add_span_processor(SimpleSpanProcessor(spans))
loggers.add_log_record_processor(SimpleLogRecordProcessor(logs))
tracer, logger = tracers.get_tracer("test"), loggers.get_logger("test")


def run_agent(number: int) -> None:
    """One call in each convention. Three traces in five are verified, each in its own way."""
    summed = {"gen_ai.usage.input_tokens": 3 * (1001 + number), "gen_ai.usage.output_tokens": 30}
    with tracer.start_as_current_span("resolve", attributes=summed) as root:
        root.set_attribute("gputally.outcome", f"ticket-{number}")
        for call, (model, fresh, output) in enumerate(CONVENTIONS):
            attributes = {model: "small", fresh: 1000 + number + call, output: 10}
            with tracer.start_as_current_span("chat", attributes=attributes) as span:
                span.set_attribute("gen_ai.input.messages", 'A "secret" prompt,\nwith ☃ and }]')
        if number % 5 == 0:
            root.set_attribute("gputally.verified", True)
        elif number % 5 == 1:
            root.add_event(EVALUATION, PASSED | {"gen_ai.evaluation.score.label": "fail"})
            root.add_event(EVALUATION, PASSED)
        elif number % 5 == 2:
            logger.emit(event_name=EVALUATION, attributes=PASSED)
        elif number % 5 == 3:
            root.set_attribute("gputally.verified", False)


def write(folder: Path) -> None:
    finished = list(spans.get_finished_spans())
    finished += finished[:7]  # As after a retry.
    random.Random(5).shuffle(finished)
    parts = [finished[part::PARTS] for part in range(PARTS)]
    requests = [*map(encode_spans, parts), encode_logs(logs.get_finished_logs())]
    for index, request in enumerate(requests):
        binary = request.SerializeToString()
        snake_case = MessageToJson(request, preserving_proto_field_name=True, indent=None)
        for encoding, contents in {
            "protobuf": binary,
            "gzip": gzip.compress(binary),
            "framed": len(binary).to_bytes(4, "big") + binary,
            "json": MessageToJson(request, sort_keys=True).encode(),
            "snake_case": snake_case.encode(),
            "console": "".join(s.to_json() for s in parts[index]).encode()
            if index < PARTS
            else binary,
        }.items():
            (folder / f"{index}.{encoding}").write_bytes(contents)


for each in range(TRACES):
    run_agent(each)
write(Path(sys.argv[1]))
input_tokens = sum(3 * (1001 + number) for number in range(TRACES))
print(json.dumps([input_tokens, 30 * TRACES, TRACES * 3 // 5]))
