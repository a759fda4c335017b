"""A real Kubernetes API server and etcd on loopback, from conda-forge.

There is no kubelet, scheduler or controller: objects are stored, checked and served, and no pod
runs. A test binds a pod itself, with `spec.nodeName`.
"""

import base64
import http.client
import json
import ssl
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.peers import _running, conda_programs, free_port, require

PACKAGES = ("kubernetes-server=1.34", "kubernetes-client=1.34", "etcd")
ADMIN_TOKEN = "test-admin-token"

Object = dict[str, Any]


def programs() -> Path:
    """The folder with kube-apiserver, kubectl and etcd, which the first call installs."""
    return conda_programs("kubernetes", PACKAGES)


def write_kubeconfig(path: Path, cluster: Mapping[str, Any], user: Mapping[str, Any]) -> Path:
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    path.write_text(json.dumps(config, indent=1))
    return path


def as_data(file: Path) -> str:
    """A file's contents for a kubeconfig's `…-data` field."""
    return base64.b64encode(file.read_bytes()).decode()


def _openssl(folder: Path, words: str) -> None:
    command = [require("openssl"), *words.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


_NEW_CERTIFICATE = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2"


@dataclass
class Answer:
    status: int
    body: Any
    warnings: list[str]


@dataclass
class Cluster:
    folder: Path
    port: int

    @property
    def url(self) -> str:
        return f"https://127.0.0.1:{self.port}"

    @property
    def ca_file(self) -> Path:
        return self.folder / "ca.crt"

    @property
    def kubeconfig(self) -> Path:
        """An administrator's."""
        return self.folder / "kubeconfig"

    def kubeconfig_for(self, path: Path, user: Mapping[str, Any], **cluster: Any) -> Path:
        entry = {"server": self.url, "certificate-authority-data": as_data(self.ca_file), **cluster}
        return write_kubeconfig(path, entry, user)

    def certificate(self, name: str, group: str = "system:masters") -> tuple[Path, Path]:
        """A certificate that this cluster trusts, and its key."""
        _openssl(
            self.folder,
            f"{_NEW_CERTIFICATE} -CA ca.crt -CAkey ca.key -subj /O={group}/CN={name} "
            "-addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1,DNS:api.test "
            f"-keyout {name}.key -out {name}.crt",
        )
        return self.folder / f"{name}.crt", self.folder / f"{name}.key"

    def kubectl(self, *args: object, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """Runs it as an administrator, and raises if it fails."""
        command = [str(programs() / "kubectl"), f"--kubeconfig={self.kubeconfig}", *map(str, args)]
        done = subprocess.run(
            command,
            input=stdin,
            env={"HOME": str(self.folder)},
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )
        if done.returncode != 0:
            raise RuntimeError(f"kubectl {args}: {done.stderr}")
        return done

    def create(self, *objects: Object) -> None:
        listing = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.kubectl("create", "--validate=false", "-f", "-", stdin=json.dumps(listing))

    def call(self, method: str, path: str, body: object = None) -> Answer:
        """One request as an administrator: quicker than kubectl, and not held to its rate."""
        trust = ssl.create_default_context(cafile=self.ca_file)
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=60, context=trust)
        kind = "strategic-merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": f"Bearer {ADMIN_TOKEN}", "Content-Type": f"application/{kind}"}
        try:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            reply = connection.getresponse()
            text = reply.read().decode()
            is_json = "json" in reply.getheader("Content-Type", "")
            warnings = reply.headers.get_all("Warning", [])
            return Answer(reply.status, json.loads(text) if is_json else text, warnings)
        finally:
            connection.close()

    def is_ready(self) -> bool:
        try:
            paths = ("/readyz", "/api/v1/namespaces/default")
            return all(self.call("GET", path).status == 200 for path in paths)
        except OSError:
            return False


@contextmanager
def control_plane(flags: Sequence[str] = ()) -> Iterator[Cluster]:
    """Yields a cluster with RBAC on. `flags` go to kube-apiserver."""
    binaries = programs()
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        cluster = Cluster(folder, free_port())
        _openssl(folder, f"{_NEW_CERTIFICATE} -subj /CN=test-ca -keyout ca.key -out ca.crt")
        certificate, key = cluster.certificate("server", "servers")
        (folder / "tokens.csv").write_text(f"{ADMIN_TOKEN},admin,1,system:masters\n")
        cluster.kubeconfig_for(cluster.kubeconfig, {"token": ADMIN_TOKEN})

        etcd_url = f"http://127.0.0.1:{free_port()}"
        etcd = [
            str(binaries / "etcd"),
            f"--data-dir={folder}/etcd",
            f"--listen-client-urls={etcd_url}",
            f"--advertise-client-urls={etcd_url}",
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
            "--unsafe-no-fsync",
        ]
        # The API server waits for etcd by itself.
        stack.enter_context(_running(etcd, folder / "etcd.log", lambda: True))
        server = [
            str(binaries / "kube-apiserver"),
            f"--etcd-servers={etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={cluster.port}",
            f"--tls-cert-file={certificate}",
            f"--tls-private-key-file={key}",
            f"--client-ca-file={cluster.ca_file}",
            f"--token-auth-file={folder}/tokens.csv",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--service-account-issuer=test",
            f"--service-account-key-file={certificate}",
            f"--service-account-signing-key-file={key}",
            # No controller makes default service accounts here, or lifts the taint of a new node.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            *flags,
        ]
        stack.enter_context(_running(server, folder / "server.log", cluster.is_ready))
        yield cluster
