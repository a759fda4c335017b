"""An agent that traces its calls and says which results were verified. Its model is simulated.

pip install opentelemetry-sdk
python examples/instrumented_agent.py >traces.json
gputally outcomes traces.json --token-prices model_prices_and_context_window.json
"""

import random

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

MODEL = "gpt-4.1-mini"

resource = Resource.create({"service.name": "helpdesk", "gputally.simulated": True})
provider = TracerProvider(resource=resource)
# In production, export to your collector instead.
provider.add_span_processor(BatchSpanProcessor(ConsoleSpanExporter()))
tracer = provider.get_tracer("helpdesk")
chance = random.Random(1)


def ask_model(step: str, input_tokens: int) -> None:
    """An instrumentation library for your model's client writes such spans by itself."""
    with tracer.start_as_current_span(f"chat {MODEL}") as span:
        span.set_attributes(
            {
                "gputally.step": step,
                "gen_ai.operation.name": "chat",
                "gen_ai.provider.name": "openai",
                "gen_ai.request.model": MODEL,
                "gen_ai.usage.input_tokens": input_tokens,
                "gen_ai.usage.output_tokens": 200,
            }
        )


def attempt(ticket: str) -> bool:
    """One trace. Attempts that share an outcome all cost money, and it counts once."""
    with tracer.start_as_current_span("resolve-ticket") as span:
        span.set_attributes({"gputally.outcome": ticket, "gputally.team": "support"})
        ask_model("classify", 1000)
        ask_model("draft", 3000)
        verified = chance.random() < 0.7  # Your tests, or your reviewer.
        span.set_attribute("gputally.verified", verified)
        return verified


for number in range(20):
    if not attempt(f"ticket-{number}"):
        attempt(f"ticket-{number}")
provider.shutdown()
