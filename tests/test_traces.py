"""Reading traces, calls and verdicts, through `outcomes` and the ledger."""

import gzip
import json
import subprocess
from decimal import Decimal
from pathlib import Path

import pytest
from support.ledgers import contents, sql
from support.peers import python_with

ROOT = Path(__file__).resolve().parent.parent
START = 1_790_000_000  # 2026-09-21
SEPTEMBER = ("--month", "2026-09")
KEY = {"GPUTALLY_MASK_KEY": "a key of sixteen bytes or more"}


def totals(gputally, *args, **options):
    total = gputally.json("outcomes", *args, **options)["total"]
    return [total["input_tokens"], total["output_tokens"], total["verified_outcomes"]]


def pairs(attributes):
    return [
        {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": str(value)}}
        for key, value in attributes.items()
    ]


def span(trace, own, parent=0, tokens=None, **attributes):
    if tokens is not None:
        attributes |= {"gen_ai.request.model": "small", "gen_ai.usage.input_tokens": tokens}
        attributes |= {"gen_ai.usage.output_tokens": 1, "gen_ai.input.messages": "secret prompt"}
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{own:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": "secret-step",
        "startTimeUnixNano": str((START + trace * 86400) * 10**9),
        "endTimeUnixNano": str((START + trace * 86400 + 1) * 10**9),
        "attributes": pairs(attributes),
    }


def export(*spans):
    resource = {"service.name": "secret-service", "k8s.namespace.name": "secret-namespace"}
    group = {"resource": {"attributes": pairs(resource)}, "scopeSpans": [{"spans": spans}]}
    return json.dumps({"resourceSpans": [group]}) + "\n"


@pytest.fixture
def save(tmp_path):
    def write(name, contents):
        path = tmp_path / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    return write


@pytest.fixture
def three_traces(save):
    return save("three.json", export(*(span(trace, 1, tokens=100) for trace in (10, 11, 12))))


@pytest.fixture(scope="module")
def sdk_python():
    return python_with(ROOT / "tests" / "support" / "otel-requirements.txt") / "python"


@pytest.fixture(scope="module")
def sdk_traces(sdk_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdk")
    command = [sdk_python, ROOT / "tests" / "support" / "otel_writer.py", folder]
    return folder, json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


@pytest.mark.parametrize(
    ("name", "tokens", "cost", "warns"),
    [
        ("helm.json", [3776, 130], "0.0011808", False),
        ("tempo_export_with_batches.json", [4648, 129], "0.0020656", True),
    ],
)
def test_real_traces_count_each_call_once(gputally, shared, name, tokens, cost, warns):
    prices = next((shared / "data" / "litellm-prices").glob("*.json"))
    path = shared / "data" / "otel-agentevals" / name
    done = gputally.ok("outcomes", path, "--token-prices", prices, "--format", "json")
    total = json.loads(done.stdout)["total"]
    assert [total["input_tokens"], total["output_tokens"]] == tokens
    assert Decimal(total["cost"]) == Decimal(cost)
    assert ("(8 more like it)" in " ".join(done.stderr.split())) == warns


@pytest.mark.parametrize(
    "encoding", ["protobuf", "gzip", "framed", "json", "snake_case", "console"]
)
def test_the_sdks_spans_arrive_whole_in_any_order_and_split(gputally, sdk_traces, encoding):
    folder, wanted = sdk_traces
    files = sorted(folder.glob(f"*.{encoding}"))
    assert totals(gputally, *files) == wanted
    forwards, backwards = (gputally.json("outcomes", *order) for order in (files, files[::-1]))
    assert forwards["steps"] == backwards["steps"]


def test_the_sdks_spans_may_reach_a_ledger_late_and_twice(gputally, sdk_traces, store):
    folder, wanted = sdk_traces
    ledger = store.new()
    for name in ("3.protobuf", "2.json", "0.console", "1.gzip", "2.framed"):
        gputally.ok("collect", folder / name, "--ledger", ledger)
    assert (
        totals(gputally, "--ledger", ledger, "--start", "2026-01-01", "--end", "2035-01-01")
        == wanted
    )


def test_the_example_runs(gputally, sdk_python):
    command = [sdk_python, ROOT / "examples" / "instrumented_agent.py"]
    traces = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    attempts, verified = traces.count('"resolve-ticket"'), traces.count('verified": true')
    assert attempts > 20 >= verified > 0
    assert totals(gputally, "-", stdin=traces) == [
        4000 * attempts,
        400 * attempts,
        verified,
    ]


@pytest.mark.parametrize(
    "table",
    [
        "trace_id,outcome,verified\n{0:032x},a,false\n{1:032x},a,true\n{2:032x},b,true\n",
        "\ufeffTrace ID;Outcome;Verified\r\n{0:032X};a;FALSE\r\n"
        ";;\r\n{1:032X};a;TRUE\r\n{2:032X};b;TRUE",
        "October's review\n\nverified\toutcome\ttrace_id\n"
        "no\ta\t{0:x}\nyes\ta\t{1:x}\nYes \tb\t{2:x}\n",
        "trace_id,outcome,verified,note\n"
        "{0:032x},a,1\n{1:032x},a,1\n{2:032x},b,0\n{2:032x},b,1,late\n",
        '{{"trace_id":"{1:x}","outcome":"a","verified":true}}\n'
        '{{"traceId":"{2:x}","verified":1}}\n',
    ],
    ids=["plain", "spreadsheet", "typed", "corrected", "json_lines"],
)
def test_every_form_of_the_outcomes_table_gives_one_answer(gputally, save, three_traces, table):
    verdicts = save("outcomes.csv", table.format(10, 11, 12))
    assert totals(gputally, three_traces, "--outcomes", verdicts) == [300, 3, 2]


@pytest.mark.parametrize(
    "calls",
    [
        "time,model,input_tokens,output_tokens,outcome,verified\n"
        "2026-10-01T10:00:00Z,small,1200,30,a,no\n2026-10-01T10:01:00Z,small,800,20,a,yes\n",
        "Timestamp,Model,Prompt Tokens,Completion Tokens,Verified\n"
        '1 Oct 2026,small,"2,000",50,TRUE\n',
        '{"created":1790000000,"model":"small","verified":true,'
        '"usage":{"prompt_tokens":2000,"completion_tokens":50}}\n',
    ],
    ids=["csv", "spreadsheet", "replies"],
)
def test_plain_calls(gputally, save, store, calls):
    path, ledger = save("calls.gz", gzip.compress(calls.encode())), store.new()
    assert totals(gputally, path) == [2000, 50, 1]
    for _ in range(2):
        gputally.ok("collect", path, "--ledger", ledger)
    assert totals(gputally, "--ledger", ledger, "--start", "2026-09-01", "--end", "2026-11-01") == [
        2000,
        50,
        1,
    ]


@pytest.mark.parametrize(
    ("second_line", "cause"),
    [
        (export(span(2, 1, tokens=5))[:-40], "truncated"),
        (export(span(2, 1, 2), span(2, 2, 1)), "cycle"),
        (export(span(2, 1, tokens=-5)), "negative"),
        (export(span(2, 1, tokens=10**15)), "absurd"),
    ],
    ids=["truncated", "cycle", "negative", "absurd"],
)
def test_bad_input_names_the_place_and_stores_nothing(
    gputally, save, three_traces, store, second_line, cause
):
    path = save("bad.jsonl", export(span(1, 1, tokens=5)) + second_line)
    ledger = store.new()
    gputally.ok("collect", three_traces, "--ledger", ledger)
    for done in (gputally("outcomes", path), gputally("collect", path, "--ledger", ledger)):
        assert (done.returncode, done.stdout) == (2, "")
        assert "bad.jsonl:2" in done.stderr
        assert cause in done.stderr
    assert gputally.json("ledger", "check", ledger)["traces"] == 3


def test_traces_without_a_model_call_cost_nothing(gputally, save):
    path = save("web.json", export(span(1, 1), span(1, 2, 1)))
    report = gputally.json("outcomes", path)
    want = {"input_tokens": 0, "cost": "0.000000", "cost_per_verified_outcome": None}
    assert want.items() <= report["total"].items()
    assert report["window"]["start"].startswith("2026-09-22")
    for name, start in [("table", "Per verified"), ("csv", "workflow,"), ("html", "<!")]:
        done = gputally.ok("outcomes", path, "--format", name)
        assert done.stdout.startswith(start)
        assert "No span is a model call" in done.stderr


@pytest.mark.both_stores
def test_a_late_child_shows_that_its_parent_only_repeated_it(gputally, save, store):
    ledger = store.new()
    parent = save("parent.json", export(span(1, 1, tokens=100)))
    child = save("child.json", export(span(1, 2, 1, tokens=100)))
    assert gputally.json("collect", parent, "--ledger", ledger)["traces_added"] == 1
    assert gputally.json("collect", "--traces", child, "--ledger", ledger)["traces_updated"] == 1
    before = contents(ledger)
    assert gputally.json("collect", child, parent, "--ledger", ledger)["traces_unchanged"] == 1
    assert contents(ledger) == before
    assert totals(gputally, "--ledger", ledger, *SEPTEMBER) == [100, 1, 0]


@pytest.mark.both_stores
def test_a_verdict_may_come_early_or_be_corrected(gputally, save, store):
    ledger = store.new()
    yes, no = (
        save(f"{word}.csv", f"trace_id,outcome,verified\n1,a,{word}\n") for word in ("yes", "no")
    )
    gputally.ok("collect", "--outcomes", yes, "--ledger", ledger)
    gputally.ok("collect", save("t.json", export(span(1, 1, tokens=5))), "--ledger", ledger)
    assert totals(gputally, "--ledger", ledger, *SEPTEMBER)[2] == 1
    assert totals(gputally, "--ledger", ledger, *SEPTEMBER, "--outcomes", no)[2] == 0
    assert gputally.json("collect", no, "--ledger", ledger)["verdicts_updated"] == 1
    assert totals(gputally, "--ledger", ledger, *SEPTEMBER)[2] == 0


def stored_text(ledger):
    packed = b"".join(row[0] for row in sql(ledger, "SELECT spans FROM traces"))
    unpacked = subprocess.run(["zstd", "-dc"], input=packed, capture_output=True, check=True)
    return repr(contents(ledger)).encode() + unpacked.stdout


def test_a_ledger_has_no_prompt_and_if_masked_no_name(gputally, save, store):
    traces = save("t.json", export(span(1, 1, tokens=5, team="secret-team")))
    verdicts = save("v.csv", "trace_id,outcome,verified\n1,secret-ticket,yes\n")
    clear, masked = store.new(), store.new()
    gputally.ok("collect", traces, verdicts, "--ledger", clear)
    gputally.ok("collect", traces, verdicts, "--ledger", masked, "--mask", env=KEY)
    assert b"secret-team" in stored_text(clear)
    assert b"prompt" not in stored_text(clear)
    assert b"secret" not in stored_text(masked)
    assert totals(gputally, "--ledger", masked, *SEPTEMBER) == [5, 1, 1]


@pytest.mark.both_stores
def test_upkeep_knows_of_traces(gputally, three_traces, store):
    ledger = store.new()
    gputally.ok("collect", three_traces, "--ledger", ledger)
    prune = ("ledger", "prune", ledger, "--before", "2026-10-03")
    assert gputally.json(*prune, "--dry-run")["traces"] == gputally.json(*prune)["traces"] == 2
    assert totals(gputally, "--ledger", ledger, "--month", "2026-10") == [100, 1, 0]
    sql(ledger, "UPDATE traces SET spans = substr(spans, 1, 30)")
    done = gputally("ledger", "check", ledger)
    assert done.returncode == 1
    assert f"trace {12:032x} cannot be read" in done.stdout
