"""Made-up fleets for the output and patches of `waste`."""

from support.scrapes import card, save, series

MINUTES = range(181)
H100 = "NVIDIA H100 80GB HBM3"
CONFIG = """
prices: {H100: 4}
models:
  - {workload: secret-legal/secret-tune-a, base: secret-base, weights: 70GB, capacity: 10}
  - {workload: secret-sales/*, base: secret-base, weights: 70GB, capacity: 10}
"""


class Fleet:
    """Three hours of H100s, eight to a node."""

    def __init__(self):
        self.lines = []
        self.cards = 0

    def pod(self, workload, *busy, kind="StatefulSet", index=0, mib=72000, model=H100, **labels):
        namespace, name = workload.split("/")
        pod = {"namespace": namespace, "pod": f"{name}-{index}"}
        for percent in busy:
            own = {"Hostname": f"node-{self.cards // 8}", "modelName": model, **pod}
            if model != H100:
                own["Hostname"] = "other"
            same = {"UUID": f"GPU-{self.cards}", "gpu": str(self.cards), **own}
            self.lines += card(self.cards, percent, MINUTES, **own)
            self.lines += series("DCGM_FI_DEV_FB_USED", mib, MINUTES, **same)
            self.cards += 1
        self.lines += series("kube_pod_owner", 1, MINUTES, owner_kind=kind, owner_name=name, **pod)
        named = {f"label_gputally_io_{key}": value for key, value in labels.items()}
        self.lines += series("kube_pod_labels", 1, MINUTES, **pod, **named)
        return pod

    def serve(self, pod, rate):
        """`rate` gives the requests a second in each minute."""
        total = 0
        for minute in MINUTES:
            self.lines += series("vllm:request_success_total", total, [minute], **pod)
            total += 60 * rate(minute)
        self.lines += series("vllm:kv_cache_usage_perc", 0.01, MINUTES, **pod)


def every_change(folder):
    """The arguments that name a fleet which calls for every kind of change."""
    fleet = Fleet()
    fleet.pod("no/123", 0)
    fleet.pod("secret-lab/secret-standby", 0, exempt="secret-reason")
    fleet.pod("secret-lab/secret-loose", 0, kind="Workflow", exempt="false", role="notebook")
    fleet.pod("secret-lab/secret-train", 95, 0, 0, 0, kind="Job")
    nightly = fleet.pod("secret-lab/secret-nightly", 30, kind="Deployment", capacity="10")
    fleet.serve(nightly, lambda minute: 7 if minute < 60 else 0)
    for index in range(3):
        spare = fleet.pod(
            "secret-lab/secret-spare", 9, kind="Deployment", index=index, capacity="9"
        )
        fleet.serve(spare, lambda _: 1)
    for workload in ("secret-legal/secret-tune-a", "secret-sales/secret-tune-b"):
        fleet.serve(fleet.pod(workload, 9, kind="Deployment"), lambda _: 1)
    for name in ("secret-small-a", "secret-small-b"):
        small = fleet.pod(f"secret-lab/{name}", 5, kind="Deployment", weights="4GB", capacity="20")
        fleet.serve(small, lambda _: 1)
    (folder / "gputally.yaml").write_text(CONFIG)
    return [save(folder / "in.om", fleet.lines), "--config", folder / "gputally.yaml"]


def idle_pods(path, *names):
    """An idle card for each name, which its node, model, namespace and pod all have."""
    lines = []
    for index, name in enumerate(names):
        text = name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
        pod = {"namespace": text, "pod": text}
        lines += card(index, 0, MINUTES, Hostname=text, modelName=text, **pod)
        lines += series(
            "kube_pod_owner", 1, MINUTES, owner_kind="StatefulSet", owner_name=text, **pod
        )
    return save(path / "idle.om", lines)
