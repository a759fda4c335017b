"""`plan --kueue`, `--cluster` and `--apply` against a real API server.

No controller runs there, so the tests say when a Job starts and ends.
"""

import itertools
import json
import subprocess
import time
from contextlib import contextmanager

import pytest
from support.kubernetes import control_plane
from support.plan_checker import seconds, stamp

GATE = "kueue.x-k8s.io/admission-gated-by"
NUMBERS = itertools.count()

pytestmark = pytest.mark.usefixtures("no_other_cluster")


@pytest.fixture(scope="module")
def cluster():
    with control_plane() as started:
        yield started


def from_now(length):
    return stamp(int(time.time()) + length)


def pod_spec(gpus):
    container = {"name": "c", "image": "x", "resources": {"limits": {"nvidia.com/gpu": gpus}}}
    return {"restartPolicy": "Never", "containers": [container]}


class Team:
    """A namespace of its own for each test."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.name = f"team-{next(NUMBERS)}"
        self.jobs = f"/apis/batch/v1/namespaces/{self.name}/jobs"
        self.flags = ["--cluster", "--kubeconfig", cluster.kubeconfig, "--namespace", self.name]
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": self.name}})

    def call(self, method, path, body=None):
        answer = self.cluster.call(method, path, body)
        assert answer.status < 300, answer.body
        return answer.body

    def submit(self, name, gpus=2, runtime="1h", due=86_400, gate=None, pods=1, **more):
        notes = {"runtime": runtime, "deadline": from_now(due), **more}
        metadata = {"name": name, "annotations": {f"gputally.io/{k}": notes[k] for k in notes}}
        if gate is not None:
            metadata["annotations"][GATE] = gate
            metadata["labels"] = {"kueue.x-k8s.io/queue-name": "q"}
        spec = {"suspend": True, "parallelism": pods, "template": {"spec": pod_spec(gpus)}}
        return self.call("POST", self.jobs, {"metadata": metadata, "spec": spec})

    def start(self, name, ago=0):
        status = {"startTime": from_now(-ago), "active": 1, "ready": 1}
        self.call("PATCH", f"{self.jobs}/{name}/status", {"status": status})

    def finish(self, name):
        done = [{"type": kind, "status": "True"} for kind in ("SuccessCriteriaMet", "Complete")]
        status = {"active": 0, "ready": 0, "conditions": done, "completionTime": from_now(0)}
        self.call("PATCH", f"{self.jobs}/{name}/status", {"status": status})

    def released(self):
        return {
            job["metadata"]["name"]
            for job in self.call("GET", self.jobs)["items"]
            if "gputally.io/released-at" in job["metadata"].get("annotations", {})
        }

    def wait_for(self, *names):
        deadline = time.monotonic() + 60
        while not self.released() >= set(names) and time.monotonic() < deadline:
            time.sleep(0.1)
        assert self.released() == set(names)


@pytest.fixture
def team(cluster):
    return Team(cluster)


@pytest.fixture
def apply_once(gputally, team):
    return lambda gpus: gputally.ok("plan", *team.flags, "--gpus", gpus, "--apply", "--once")


@contextmanager
def applying(gputally, team, *flags):
    command = [gputally.path, "plan", *team.flags, "--apply", *map(str, flags)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()
            assert process.wait(timeout=30) == 0


def test_without_apply_nothing_changes(gputally, team):
    assert gputally.json("plan", *team.flags, "--gpus", 4)["schedule"] == []
    team.submit("late", pods=2)
    team.submit("urgent", due=4000)
    before = team.call("GET", team.jobs)["items"]
    plan = gputally.json("plan", *team.flags, "--gpus", 4)
    runs = [(run["job"].split("/")[1], run["gpus"]) for run in plan["schedule"]]
    assert (runs, plan["min_gpus"]) == ([("urgent", 2), ("late", 4)], 4)
    assert team.call("GET", team.jobs)["items"] == before


def test_only_our_gate_is_lifted_and_suspend_is_left_to_kueue(team, apply_once):
    team.submit("ours", gate="gputally.io/plan")
    team.submit("shared", gate="example.com/budget, gputally.io/plan")
    team.submit("ungated", gate="")
    team.submit("plain")
    assert "ungated lacks the gate" in apply_once(8).stderr
    seen = {
        job["metadata"]["name"]: (job["metadata"]["annotations"].get(GATE), job["spec"]["suspend"])
        for job in team.call("GET", team.jobs)["items"]
    }
    assert seen == {
        "ours": (None, True),
        "shared": ("example.com/budget", True),
        "ungated": ("", True),
        "plain": (None, False),
    }


def test_a_released_job_blocks_its_cards_until_it_is_seen_to_run_and_end(team, apply_once):
    team.submit("first", due=4000, gate="gputally.io/plan")
    team.submit("second", due=7300)
    apply_once(2)
    # Kueue has not admitted it for ten minutes, and so its hour is still to come.
    long_ago = {"annotations": {"gputally.io/released-at": from_now(-600)}}
    team.call("PATCH", f"{team.jobs}/first", {"metadata": long_ago})
    sooner = {"annotations": {"gputally.io/deadline": from_now(6900)}}
    team.call("PATCH", f"{team.jobs}/second", {"metadata": sooner})
    said = " ".join(apply_once(2).stderr.split())
    assert "first was released and is not running" in said
    assert "second is at risk" in said
    assert f"held by {team.name}/first" in said
    assert team.released() == {"first"}


def test_a_job_that_overruns_keeps_its_cards(team, apply_once):
    team.submit("slow", runtime="10m")
    apply_once(2)
    team.start("slow", ago=900)
    team.submit("next")
    assert "slow has overrun" in apply_once(2).stderr
    assert team.released() == {"slow"}


def test_jobs_that_cannot_be_planned_do_not_stop_the_rest(team, apply_once):
    team.submit("typo", runtime="soon")
    team.submit("huge", gpus=8)
    team.submit("hen", after="egg")
    team.submit("egg", after="hen")
    team.submit("overdue", due=-60)
    team.submit("fine", due=4000)
    said = " ".join(apply_once(2).stderr.split())
    for name in ("typo", "huge", "hen", "egg"):
        assert f"{name} is left waiting" in said
    assert "overdue is at risk" in said
    assert team.released() == {"fine"}


def test_turns_come_as_jobs_end_and_arrive_and_as_time_passes(gputally, team):
    team.submit("train")
    team.submit("evaluate", after="train")
    with applying(gputally, team, "--gpus", 2, "--format", "json") as process:
        team.wait_for("train")
        team.start("train")
        team.submit("urgent", due=4000)
        team.finish("train")
        team.wait_for("train", "urgent")
        team.call("DELETE", f"{team.jobs}/evaluate?propagationPolicy=Background")
        team.start("urgent")
        team.finish("urgent")
        ready = from_now(2)
        team.submit("later", ready=ready)
        events = [json.loads(process.stdout.readline()) for _ in range(3)]
    assert [event["released"].split("/")[1] for event in events] == ["train", "urgent", "later"]
    assert events[2]["time"] >= ready


def test_without_gpus_the_pool_is_what_other_pods_leave_of_the_nodes(gputally, team):
    for name, spec in (("open", {}), ("cordoned", {"unschedulable": True})):
        cards = {"nvidia.com/gpu": "4"}
        labels = {"nvidia.com/gpu.product": "NVIDIA-L4"}
        node = {"metadata": {"name": name, "labels": labels}, "spec": spec}
        team.call("POST", "/api/v1/nodes", {**node, "status": {"allocatable": cards}})
    pods = f"/api/v1/namespaces/{team.name}/pods"
    on_node = {"nodeName": "open"}
    team.call("POST", pods, {"metadata": {"name": "serve"}, "spec": pod_spec(1) | on_node})
    uid = team.submit("running")["metadata"]["uid"]
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "running", "uid": uid}
    metadata = {"name": "running-0", "ownerReferences": [owner]}
    team.call("POST", pods, {"metadata": metadata, "spec": pod_spec(2) | on_node})
    began = from_now(-600)
    status = {"status": {"phase": "Running", "startTime": began}}
    team.call("PATCH", f"{pods}/running-0/status", status)
    team.submit("wide", gpus=3)

    plan = gputally.json("plan", *team.flags)
    assert (plan["gpus"], plan["pools"][0]["model"]) == (4, "NVIDIA-L4")
    assert seconds(plan["schedule"][0]["start"]) == seconds(began) + 3600


def test_a_missing_right_is_named(gputally, cluster, team, tmp_path):
    team.submit("a")
    inside = ["--namespace", team.name]
    cluster.kubectl("create", "role", "reader", "--verb=list", "--resource=jobs,pods", *inside)
    cluster.kubectl("create", "rolebinding", "reader", "--role=reader", "--user=reader", *inside)
    certificate, key = cluster.certificate("reader", "readers")
    user = {"client-certificate": str(certificate), "client-key": str(key)}
    config = cluster.kubeconfig_for(tmp_path / "config", user)
    flags = ["--cluster", "--kubeconfig", config, *inside, "--gpus", 2, "--apply", "--once"]
    done = gputally("plan", *flags)
    assert done.returncode == 1
    assert "cannot patch jobs.batch" in done.stderr


def test_kueue_objects_hold_the_quota_and_their_comments_make_a_job(gputally, cluster, team):
    table = "name,gpus,ready,runtime,deadline,model\na,2,now,1h,+5h,H100\nb,1,now,1h,+5h,L4\n"
    text = gputally.ok("plan", "-", "--kueue", "--namespace", team.name, stdin=table).stdout
    # kubectl as a reader of YAML: Kueue's own schemas are not at hand.
    rest = cluster.kubectl("annotate", "--local", "-f-", "a=b", "-ojson", stdin=text).stdout
    objects = json.loads("[" + rest.replace("}\n{", "},{") + "]")
    kinds = [one["kind"] for one in objects]
    assert kinds == ["ResourceFlavor", "ResourceFlavor", "ClusterQueue", "LocalQueue"]
    flavors = objects[2]["spec"]["resourceGroups"][0]["flavors"]
    assert [(one["name"], one["resources"][0]["nominalQuota"]) for one in flavors] == [
        (objects[0]["metadata"]["name"], 2),
        (objects[1]["metadata"]["name"], 1),
    ]
    assert objects[3]["spec"]["clusterQueue"] == objects[2]["metadata"]["name"]

    metadata = "\n".join(line[1:] for line in text.partition('# "b" ')[2].splitlines()[1:])
    spec = json.dumps({"suspend": True, "template": {"spec": pod_spec(1)}})
    job = f"apiVersion: batch/v1\nkind: Job\nspec: {spec}\nmetadata:\n   name: b\n{metadata}\n"
    cluster.kubectl("create", "--validate=false", "--namespace", team.name, "-f-", stdin=job)
    (run,) = gputally.json("plan", *team.flags, "--gpus", 1)["schedule"]
    assert seconds(run["end"]) - seconds(run["start"]) == 3600
