"""`loadtest` against the simulated engine. Nothing here depends on how fast the machine is."""

import csv
import io
import json
import signal
import ssl
import subprocess
import time

import pytest
from support.engine import Engine, running
from support.peers import free_port, require

# Twenty requests, all of them measured.
BRIEF = ("--rate", "100", "--stage-duration", "200ms", "--warm-up", "0")
FIRST = 3  # So many requests come before any stage.


@pytest.fixture
def load(gputally):
    def run(engine, *flags, path="", stages=BRIEF, **options):
        with running(engine):
            return gputally.json("loadtest", engine.url + path, *stages, *flags, **options)

    return run


def warns(result, words):
    return any(words in warning for warning in result["warnings"])


def test_a_stage_is_measured_and_the_server_recorded(load):
    engine = Engine()
    result = load(engine, "--slo", "ttft.p90=60s,ERRORS=0%")
    assert result["model"] == "test-model"
    assert result["objectives"] == ["ttft.p90=60s", "ERRORS=0%"]
    assert (result["mix"]["input_tokens"], result["mix"]["output_tokens"]) == (256, 64)
    [stage] = result["stages"]
    assert (stage["offered_rate"], stage["requests"], stage["completed"]) == (100, 20, 20)
    assert [check["met"] for check in stage["checks"]] == [True, True]
    assert 0 < stage["ttft"]["p50"] <= stage["latency"]["p50"]
    assert stage["generator"]["lag"]["p99"] >= 0
    assert stage["server"]["metrics"]["output_tokens"] == 20 * 64
    assert stage["server"]["settings"] == {
        "engine": "vllm",
        "version": "simulated",
        "max_model_len": "4096",
        "block_size": "16",
    }
    assert all(request.body["ignore_eos"] for request in engine.requests)


def test_no_two_made_up_prompts_start_alike_even_across_runs(load):
    engine = Engine()
    for _ in range(2):
        load(engine)
    starts = [tuple(request.prompt.split()[:16]) for request in engine.requests]
    assert len(set(starts)) == len(starts) == 2 * (FIRST + 20)


def test_the_warm_up_is_sent_but_not_measured(load):
    engine = Engine()
    result = load(engine, stages=(*BRIEF[:4], "--warm-up", "100ms"))
    assert (len(engine.requests), result["stages"][0]["requests"]) == (FIRST + 10 + 20, 20)


def test_arrivals_do_not_wait_for_replies(load):
    engine = Engine(fault=lambda number: "hang" if number >= FIRST else "")
    result = load(engine, "--timeout", "2s", "--slo", "ttft.p90=60s")
    [stage] = result["stages"]
    assert stage["unfinished"] == stage["generator"]["peak_in_flight"] == 20
    assert result["sustainable_rate"] is None
    assert stage["checks"][0] == {"objective": "ttft.p90=60s", "value": None, "met": None}
    assert all(request.abandoned for request in engine.requests[FIRST:])


def test_a_wait_in_the_client_is_in_the_times_and_fails_the_stage(load):
    result = load(Engine(service_time=0.05), "--max-in-flight", "1", "--output-tokens", "4")
    [stage] = result["stages"]
    # The last of 20 requests, due within 0.2 s, cannot start before 19 have been served.
    assert stage["ttft"]["max"] > 19 * 0.05 - 0.2
    assert stage["achieved_rate"] < stage["offered_rate"] / 2
    assert "behind schedule" in stage["missed"]
    assert warns(result, "waited here")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("503", "HTTP 503: simulated fault"),
        ("empty", "the reply has no tokens"),
        ("cut", "the connection closed in the middle of the reply"),
        ("stop-short", "the stream stopped before its end"),
        ("error-event", "error in the stream: simulated fault"),
    ],
)
def test_failed_requests_are_counted_by_cause(load, fault, cause):
    result = load(Engine(fault=lambda number: fault if number % 4 == 3 else ""))
    assert result["stages"][0]["failures"] == {cause: 5}
    assert "errors=1%" in result["stages"][0]["missed"]
    assert result["sustainable_rate"] is None
    assert warns(result, cause)


@pytest.mark.parametrize(
    ("engine", "path"),
    [
        pytest.param(Engine(fault=lambda _: "bytewise"), "", id="events cut at every byte"),
        pytest.param(Engine(keep_alive=False), "/v1/", id="connections closed unannounced"),
        pytest.param(Engine(metrics=False), "/v1/completions", id="text completions"),
        pytest.param(Engine(tokens_per_chunk=3), "", id="several tokens in a chunk"),
        pytest.param(Engine(reasoning_tokens=6), "", id="nothing but reasoning"),
    ],
)
def test_every_token_is_counted(load, engine, path):
    result = load(engine, "--output-tokens", "6", path=path)
    assert (result["stages"][0]["completed"], result["mix"]["output_tokens"]) == (20, 6)
    assert not result["mix"]["estimated"]
    assert (result["stages"][0]["ttfc"] is None) == (engine.reasoning_tokens > 0)


def test_connections_are_kept(load):
    engine = Engine()
    load(engine)
    assert len({request.connection for request in engine.requests}) < len(engine.requests)


@pytest.mark.parametrize(
    ("engine", "words"),
    [
        (Engine(usage=False), "estimates"),
        (Engine(cached_share=0.9), "from the prefix cache"),
        (Engine(answer=lambda _: ["no"]), "where 64 were asked for"),
        (Engine(models=("base", "adapter")), "Requests named base"),
    ],
)
def test_what_could_mislead_is_said(load, engine, words):
    assert warns(load(engine), words)


def test_repeated_prompts_are_noticed_without_the_servers_help(load, tmp_path):
    (tmp_path / "one.txt").write_text("Hello\n")
    assert warns(load(Engine(usage=False), "--prompts", tmp_path / "one.txt"), "prefix cache")


@pytest.mark.parametrize(
    ("flags", "quality"),
    [
        (["--expect-json"], 1),
        (["--expect-keys", "city, size"], 1),
        (["--expect-keys", "country"], 0),
        (["--expect-pattern", r"size.: \d"], 1),
        (["--expect-answer", "Paris"], 0),
    ],
)
def test_quality_is_checked_on_the_whole_reply(load, flags, quality):
    engine = Engine(answer=lambda _: ['{"city": "Pa', 'ris", "si', 'ze": 2}'])
    [stage] = load(engine, "--slo", "quality=95%", *flags)["stages"]
    assert (stage["quality"], stage["checks"][0]["met"]) == (quality, quality == 1)
    assert "ignore_eos" not in engine.requests[0].body


PROMPT_FILES = {
    "lines.jsonl": '{"prompt": "a", "expected": "A"}\n\n'
    '{"messages": [{"role": "user", "content": "b"}], "pattern": "^c", "max_tokens": 7}\n',
    "list.json": '[{"prompt": "a", "answer": "a"}, {"prompt": "b", "json": true, "max_tokens": 7}]',
    "sheet.csv": "\ufeffOur prompts\r\n\r\nPrompt;Expected;Max tokens\r\na;a;\r\nb;c;7\r\n",
}


@pytest.mark.parametrize("name", PROMPT_FILES)
def test_prompts_bring_their_own_checks(load, tmp_path, name):
    (tmp_path / name).write_text(PROMPT_FILES[name])
    engine = Engine(answer=lambda request: [request.prompt])
    result = load(engine, "--prompts", tmp_path / name, "--extra-body", '{"temperature": 0}')
    assert result["stages"][0]["quality"] == 0.5
    sent = {(r.prompt, r.body["max_tokens"], r.body["temperature"]) for r in engine.requests}
    assert sent == {("a", 256, 0), ("b", 7, 0)}


@pytest.mark.parametrize(
    "text",
    [
        "TIMESTAMP,ContextTokens,GeneratedTokens\r\n2023-11-16 18:15:46.0000000,10,1\r\n"
        "2023-11-16 18:15:46.1000000,20,2\r\n2023-11-16 18:15:46.4000000,30,3",
        "A trace\n\nTime (ms);Input tokens;Output tokens\n400;30;3\n0;10;1\n100;20;2\n",
        "timestamp,input_tokens,output_tokens\n1.000,10,1\n1.100,20,2\n1.400,30,3\n",
    ],
)
def test_a_trace_gives_times_and_sizes(load, tmp_path, text):
    (tmp_path / "trace.csv").write_text(text)
    engine = Engine()
    result = load(engine, stages=("--trace", tmp_path / "trace.csv", "--speed", "1,2"))
    assert [stage["offered_rate"] for stage in result["stages"]] == [5, 10]
    sizes = {(len(r.prompt.split()), r.body["max_tokens"]) for r in engine.requests}
    assert sizes == {(10, 1), (20, 2), (30, 3)}


def test_the_azure_trace_replays_at_a_set_rate(load, shared):
    trace = shared / "data/azure-llm-2023/AzureLLMInferenceTrace_code.csv"
    with trace.open() as file:
        first = [int(row["ContextTokens"]) for row in csv.DictReader(file)][:20]
    assert load(Engine(), "--trace", trace)["mix"]["input_tokens"] == pytest.approx(sum(first) / 20)


def test_a_search_needs_no_rates_and_ends(load):
    stages = ("--stage-duration", "250ms", "--max-rate", "30", "--time-limit", "10s")
    result = load(Engine(), "--output-tokens", "2", stages=stages)
    assert result["stages"][0]["short"]
    assert len(result["stages"]) > 1
    assert max(stage["offered_rate"] for stage in result["stages"]) <= 30


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_finished_stages_outlast_an_interruption(gputally, tmp_path, stop):
    # The third stage's request hangs, so the test is never past it when the signal comes.
    with running(Engine(fault=lambda number: "hang" if number >= FIRST + 2 else "")) as engine:
        flags = ["--rate", "10,11,12", "--stage-duration", "100ms", "--warm-up", "0"]
        saved = tmp_path / "result.json"
        command = [gputally.path, "loadtest", engine.url, *flags, "--timeout", "60s", "-o", saved]
        with subprocess.Popen(command) as process:
            while len(engine.requests) < FIRST + 3 and process.poll() is None:
                time.sleep(0.01)
            process.send_signal(stop)
    result = json.loads(saved.read_text())
    assert result["ending"] == "interrupted"
    assert [stage["offered_rate"] for stage in result["stages"]] == [10, 11]
    assert process.returncode == (-stop if stop == signal.SIGKILL else 0)


def test_the_key_is_sent_and_never_shown(gputally, load):
    assert load(Engine(api_key="right-key"), env={"GPUTALLY_API_KEY": "right-key"})["stages"]
    with running(Engine(api_key="right-key")) as engine:
        for flags in ([], ["--model", "test-model"]):
            done = gputally("loadtest", engine.url, *flags, env={"GPUTALLY_API_KEY": "wrong-key"})
            assert (done.returncode, "HTTP 401" in done.stderr) == (1, True)
            assert "wrong-key" not in done.stderr


@pytest.mark.parametrize(
    ("name", "trusted", "cause"),
    [
        ("IP:127.0.0.1", True, ""),
        ("IP:127.0.0.1", False, "self-signed"),
        ("DNS:other.test", True, "mismatch"),
    ],
)
def test_tls_checks_the_server(gputally, tmp_path, name, trusted, cause):
    words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=engine"
    make = [require("openssl"), *words.split(), "-keyout", "key", "-out", "crt"]
    subprocess.run([*make, "-addext", f"subjectAltName={name}"], cwd=tmp_path, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "crt", tmp_path / "key")
    with running(Engine(tls=context)) as engine:
        authority = ["--ca-file", tmp_path / "crt"] if trusted else []
        done = gputally("loadtest", engine.url, *BRIEF, *authority, "--format", "csv")
    assert (done.returncode, cause in done.stderr) == (1 if cause else 0, True)
    completed = [row["completed"] for row in csv.DictReader(io.StringIO(done.stdout))]
    assert completed == ([] if cause else ["20"])


def test_a_wrong_server_or_model_fails_before_any_load(gputally):
    closed = f"http://127.0.0.1:{free_port()}"
    with running(Engine()) as engine:
        for flags, cause in [
            ([closed], f"{closed}/v1/models: cannot connect"),
            ([engine.url + "/other"], "/other/v1/chat/completions: HTTP 404"),
            ([engine.url, "--model", "other"], "`other` does not exist"),
        ]:
            done = gputally("loadtest", *flags)
            assert (done.returncode, cause in done.stderr) == (1, True), done.stderr


@pytest.mark.parametrize(
    ("flags", "file", "cause"),
    [
        (["--slo", "ttft.p90=200"], "", "--slo ttft.p90=200: the limit must be a time"),
        (["--slo", "quality=95%"], "", "nothing says what a good reply is"),
        (["--rate", "0"], "", '--rate: "0" is not a number in range'),
        (["--speed", "2"], "", "--speed is for a trace"),
        (["--time-limit", "2d"], "", "--time-limit: is more than a day"),
        (["--stage-duration", "1h"], "", "no room in the time limit"),
        (["--expect-pattern", "("], "", "is not a pattern"),
        (["--extra-body", "[1]"], "", "--extra-body: is not a JSON object"),
        (["--header", "X: a\r\nY: b"], "", "not one line"),
        (["--import"], "{}", "a URL is given"),
        (["--trace"], "time,input_tokens,output_tokens\n0,1,1\n1,-5,1\n", "file:3: column input"),
        (["--trace"], "time,input_tokens,output_tokens\n0,1,1\n", "no two requests"),
        (["--trace"], "time,input_tokens,output_tokens\n46037.5,1,1\n46037.6,1,1\n", "days"),
        (["--prompts"], '{"prompt": "a"}\n{"text": "b"}\n', "file:2: has neither a prompt"),
        (["--prompts"], "[" * 100_000, "file:1: is not a JSON object"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_refused_before_any_request(gputally, tmp_path, flags, file, cause):
    (tmp_path / "file").write_text(file)
    with running(Engine()) as engine:
        done = gputally("loadtest", engine.url, *flags, *([tmp_path / "file"] if file else []))
    assert (done.returncode, cause in done.stderr, engine.requests) == (2, True, []), done.stderr


def test_a_servers_text_stays_text(gputally):
    with running(Engine(models=("<script>\x1b[2J",))) as engine:
        for shape in ("table", "html"):
            done = gputally.ok("loadtest", engine.url, *BRIEF, "--format", shape)
            assert "script" in done.stdout
            assert ("<script>" if shape == "html" else "\x1b") not in done.stdout
