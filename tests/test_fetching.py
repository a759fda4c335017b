"""A plain bill leaves GR_ENGINE_ACTIVE on the server where it can. That must change nothing."""

from support import peers

START = 1_756_684_800
WINDOW = ("--start", "2025-09-01T02:00:00Z", "--end", "2025-09-01T04:00:00Z", "--by", "pod")
ALWAYS = range(6 * 60)
MIG = ',GPU_I_ID="1",GPU_I_PROFILE="7g.80gb"'

# For each pod's card: GPU_UTIL by minute, more labels for GR_ENGINE_ACTIVE, and the busy hours.
CARDS = {
    "known": (dict.fromkeys(ALWAYS, 100), "", 2),
    "no-utilisation": ({}, "", 1),
    "gap": ({minute: 100 for minute in ALWAYS if not 180 <= minute < 240}, "", 1.5),
    "blank": ({minute: 100 if minute < 180 else 2147483634 for minute in ALWAYS}, "", 1.5),
    "mig": (dict.fromkeys(ALWAYS, 0), MIG, 1),
}


def metrics():
    utilisation, engine = [], []
    for gpu, (pod, (percents, more, _)) in enumerate(CARDS.items()):
        card = f'UUID="GPU-{gpu}",gpu="{gpu}",Hostname="n",modelName="NVIDIA H100 80GB HBM3"'
        held = f'{card},namespace="t",pod="{pod}"'
        for minute, percent in percents.items():
            labels = card if more else held
            utilisation.append(f"DCGM_FI_DEV_GPU_UTIL{{{labels}}} {percent} {START + 60 * minute}")
        for minute in ALWAYS:
            engine.append(
                f"DCGM_FI_PROF_GR_ENGINE_ACTIVE{{{held}{more}}} 0.5 {START + 60 * minute}"
            )
    return "\n".join([*utilisation, *engine, "# EOF\n"])


def test_engine_activity_stands_in_wherever_utilisation_is_unknown(gputally, tmp_path):
    file = tmp_path / "metrics.om"
    file.write_text(metrics())
    rows = gputally.json("report", file, *WINDOW)["rows"]
    busy = {row["key"]["pod"].removeprefix("t/"): row["busy_gpu_hours"] for row in rows}
    assert busy == {pod: hours for pod, (_, _, hours) in CARDS.items()}

    with peers.prometheus([file]) as prometheus, peers.victoria_metrics([file]) as victoria:
        for source in ([prometheus], [prometheus, "--protocol", "json"], [victoria]):
            assert gputally.json("report", "--prometheus", *source, *WINDOW)["rows"] == rows
