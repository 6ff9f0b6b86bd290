"""A real etcd on a host of a Network."""

import shutil

import pytest


def start_etcd(muster, host):
    if shutil.which("etcd") is None:
        pytest.skip("etcd is not installed (Debian: etcd-server)")
    url = f"http://{host.endpoint(2379)}"
    server = muster.spawn(
        *host.prefix,
        "etcd",
        f"--data-dir={muster.folder / 'etcd'}",
        f"--listen-client-urls={url}",
        f"--advertise-client-urls={url}",
        "--heartbeat-interval=20",
        "--election-timeout=100",
    )
    server.expect("ready to serve client requests")
    return server
