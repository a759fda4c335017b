"""Pods for the audit's tests, and what the audit and the admission policy should make of each."""

from typing import Any

Object = dict[str, Any]

VARIABLE = "NVIDIA_VISIBLE_DEVICES"
PRIVILEGED = {"securityContext": {"privileged": True}}
DEVICE_LIST = "/var/run/nvidia-container-devices"


def container(name: str = "main", **fields: Any) -> Object:
    return {"name": name, "image": "example.test/image", **fields}


def env(*values: str) -> Object:
    return {"env": [{"name": VARIABLE, "value": value} for value in values]}


def asks(count: int = 1, resource: str = "nvidia.com/gpu") -> Object:
    return {"resources": {"limits": {resource: str(count)}}}


def pod(
    name: str = "p",
    *parts: Object,
    namespace: str = "team",
    metadata: Object | None = None,
    phase: str = "Running",
    **spec: Any,
) -> Object:
    """`parts` are merged into its one container."""
    main = container(**{key: value for part in parts for key, value in part.items()})
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, **(metadata or {})},
        "spec": {"nodeName": "gpu-1", "containers": [main], **spec},
        "status": {"phase": phase},
    }


def node(name: str, gpus: int = 0, labels: Object | None = None) -> Object:
    capacity = {"cpu": "8", **({"nvidia.com/gpu": str(gpus)} if gpus else {})}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels or {}},
        "status": {"capacity": capacity},
    }


def mounting(host_path: str, at: str = "/mnt", **mount: str) -> Object:
    mounts = {"volumeMounts": [{"name": "v", "mountPath": at, **mount}]}
    return pod("p", mounts, volumes=[{"name": "v", "hostPath": {"path": host_path}}])


def annotated(annotations: Object, *parts: Object) -> Object:
    return pod("p", *parts, metadata={"annotations": annotations})


FROM_MAP = {
    "env": [{"name": VARIABLE, "valueFrom": {"configMapKeyRef": {"name": "m", "key": "k"}}}]
}

# Each pod, with the causes of its findings.
CASES: dict[str, tuple[Object, list[str]]] = {
    "a plain pod": (pod(), []),
    "a request": (pod("p", asks()), []),
    "all": (pod("p", env("all")), ["variable"]),
    "indexes": (pod("p", env("0,1")), ["variable"]),
    "a UUID": (pod("p", env("GPU-8f6c0d5e")), ["variable"]),
    "none": (pod("p", env("none")), []),
    "void": (pod("p", env("void")), []),
    "empty": (pod("p", env("")), []),
    "the last duplicate hides": (pod("p", env("all", "void")), []),
    "the last duplicate shows": (pod("p", env("void", "all")), ["variable"]),
    "the variable overrides a request": (pod("p", env("all"), asks()), ["variable"]),
    "a value from elsewhere": (pod("p", FROM_MAP), ["variable"]),
    "a value from another variable": (pod("p", env("$(CARDS)")), ["variable"]),
    "KAI's own variable": (annotated({"gpu-fraction": "0.5"}, FROM_MAP), []),
    "CUDA's variable": (pod("p", {"env": [{"name": "CUDA_VISIBLE_DEVICES", "value": "0"}]}), []),
    "an init container": (pod(initContainers=[container("init", **env("all"))]), ["variable"]),
    "privileged": (pod("p", PRIVILEGED), ["privileged"]),
    "privileged in spite of void": (pod("p", PRIVILEGED, env("void")), ["privileged"]),
    "not privileged": (pod("p", {"securityContext": {"privileged": False}}), []),
    "two ways": (pod("p", PRIVILEGED, env("all")), ["variable", "privileged"]),
    "/dev": (mounting("/dev/"), ["device"]),
    "one device": (mounting("//dev/./nvidia0"), ["device"]),
    "a device by subPath": (mounting("/dev", subPath="nvidia0"), ["device"]),
    "another device by subPath": (mounting("/dev", subPath="fuse"), []),
    "shared memory": (mounting("/dev/shm"), []),
    "a folder named like /dev": (mounting("/devel"), []),
    "a volume that is not mounted": (
        pod(volumes=[{"name": "v", "hostPath": {"path": "/dev"}}]),
        [],
    ),
    "the toolkit's list": (mounting("/dev/null", f"{DEVICE_LIST}/all"), ["device"]),
    "CDI": (annotated({"cdi.k8s.io/x": "nvidia.com/gpu=all"}), ["device"]),
    "another vendor's CDI": (annotated({"cdi.k8s.io/x": "example.test/nic=0"}), []),
    "the runtime class": (pod(runtimeClassName="nvidia"), ["runtime"]),
    "the class and a request of 0": (pod("p", asks(0), runtimeClassName="nvidia"), ["runtime"]),
    "the class and a request": (pod("p", asks(), runtimeClassName="nvidia"), []),
    "the class and MIG": (
        pod("p", asks(1, "nvidia.com/mig-1g.5gb"), runtimeClassName="nvidia"),
        [],
    ),
    "the class and void": (pod("p", env("void"), runtimeClassName="nvidia"), []),
    "the class and a DRA claim": (
        pod(
            "p",
            {"resources": {"claims": [{"name": "c"}]}},
            runtimeClassName="nvidia",
            resourceClaims=[{"name": "c", "resourceClaimName": "c"}],
        ),
        [],
    ),
    "the GPU Operator": (pod("p", PRIVILEGED, env("all"), namespace="gpu-operator"), []),
    "the GPU Operator's label alone": (
        pod("p", env("all"), metadata={"labels": {"app.kubernetes.io/managed-by": "gpu-operator"}}),
        ["variable"],
    ),
}
