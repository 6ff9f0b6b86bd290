"""How nodes find each other, and what they say when they cannot."""

import socket

import pytest
from support.network import Network
from support.nodes import Nodes, free_port, workers_of


def test_a_static_job_waits_for_node_0_and_takes_nodes_of_any_size(muster):
    port = free_port()
    job = Nodes(muster, "--nnodes", 3, "--master-addr", "localhost", "--master-port", port)
    second = job.start(None, "--node-rank", 1, "--nproc-per-node", 2)
    second.expect(f"waiting up to .* for node 0 at localhost:{port}: nothing listens there yet")
    first = job.start(None, "--node-rank", 0, "--nproc-per-node", 8)
    for node in (first, second):
        node.expect(r"2 of 3 nodes are here .*; missing: node rank 2")
    third = job.start(None, "--node-rank", 2)
    workers = job.running(first, second, third)
    assert [worker.node for worker in workers] == [0] * 8 + [1] * 2 + [2]
    assert {(worker.master, worker.port) for worker in workers} == {("localhost", port)}
    assert len({worker.free_port for worker in workers}) == 1
    job.finish(first, second, third)


@pytest.mark.parametrize("ranks", [(1, 0), (0, 0)])
def test_under_c10d_distinct_node_ranks_set_the_order_and_equal_ones_are_ignored(muster, ranks):
    job = Nodes(muster, "--nnodes=2", "--rdzv-backend=c10d", f"--rdzv-endpoint=[::1]:{free_port()}")
    first = job.start(None, "--node-rank", ranks[0])
    first.expect("1 of 2 nodes is here")
    second = job.start(None, "--node-rank", ranks[1])
    job.running(first, second)
    assert workers_of(first)[0].rank == ranks[0]
    job.finish(first, second)
    assert ("same --node-rank, so it is ignored" in second.err) == (ranks == (0, 0))


@pytest.mark.namespaces
def test_nodes_that_disagree_are_told_which_host_and_what(muster, network):
    a, b, c = (network.add(name) for name in "abc")
    job = Nodes(muster, "--nnodes", 2, "--master-addr", "a")
    first = job.start(a, "--node-rank", 0)
    first.expect("missing: node rank 1")
    refusals = {
        ("--node-rank", 1, "--nnodes", 3): "b has --nnodes 3, but the job has --nnodes 2 (as on a)",
        ("--node-rank", 1, "--max-restarts", 1): "b has --max-restarts 1, but the job has",
        ("--node-rank", 1, "--rdzv-id", "other"): "a has --rdzv-id none, and this node has other",
        ("--node-rank", 0): "a and b both have --node-rank 0",
    }
    for flags, words in refusals.items():
        assert words in job.start(b, *flags).wait(2).err
    first.expect("turned a node away: b has --nnodes 3")
    second = job.start(b, "--node-rank", 1)
    job.running(first, second)
    assert "b and c both have --node-rank 1" in job.start(c, "--node-rank", 1).wait(2).err
    job.finish(first, second)
    assert first.report["incidents"] == []


@pytest.mark.namespaces
@pytest.mark.parametrize("ipv6", [False, True])
def test_the_owner_of_an_alias_serves_it_and_names_that_only_their_owner_knows_do_no_harm(
    muster, ipv6
):
    with Network(ipv6=ipv6, names=False) as network:
        a, b = network.add("a"), network.add("b", aliases=["head.jobs.svc"])
        for host in (a, b):
            host.run(
                "ip link add docker0 type bridge; ip address add 172.17.0.1/16 dev docker0\n"
                "ip link set docker0 up"
            )
        job = Nodes(muster, "--nnodes=2", "--rdzv-backend=c10d", "--rdzv-endpoint=head.jobs.svc")
        first = job.start(a)
        first.expect("the coordinator at head.jobs.svc:29400: no node serves it yet")
        second = job.start(b)
        workers = job.running(first, second)
        assert {(w.master, w.port, w.interface) for w in workers} == {(b.address, 29400, "eth0")}
        job.finish(first, second)


@pytest.mark.namespaces
def test_an_endpoint_that_its_owner_resolves_to_loopback_is_still_reached(muster):
    with Network(names=False) as network:
        a, b = network.add("a"), network.add("b")
        job = Nodes(muster, "--nnodes=2", "--rdzv-backend=c10d", "--port-range=41000-41009")
        nodes = job.start(a, "--rdzv-endpoint=a"), job.start(b, "--rdzv-endpoint", a.address)
        workers = job.running(*nodes)
        assert {(w.master, w.interface) for w in workers} == {(a.address, "eth0")}
        assert 41000 <= workers[0].free_port <= 41009
        assert ":4100" in b.run("ss -Htln")
        job.finish(*nodes)


@pytest.mark.namespaces
def test_is_host_serves_an_endpoint_whose_address_is_translated(muster, network):
    a, b = network.add("a"), network.add("b")
    b.run(
        "nft 'add table nat; add chain nat out { type nat hook output priority -100; };"
        f"add rule nat out ip daddr 10.77.0.200 dnat to {a.address}'"
    )
    job = Nodes(muster, "--nnodes=2", "--rdzv-backend=c10d", "--rdzv-endpoint=10.77.0.200")
    nodes = job.start(a, "--rdzv-conf", "is_host=1"), job.start(b)
    assert job.running(*nodes)[1].master == a.address
    job.finish(*nodes)


def test_a_wait_ends_at_the_join_timeout_and_says_for_whom(muster):
    flags = ("--nnodes", 3, "--rdzv-conf", "join_timeout=1", "--master-port", free_port())
    job = Nodes(muster, *flags)
    assert "gave up after 1" in job.start(None, "--node-rank", 1).wait(1).err
    assert "missing: node ranks 1-2" in job.start(None, "--node-rank", 0).wait(1).err


def test_an_endpoint_that_another_program_holds_is_an_error_at_once(muster):
    with socket.create_server(("", 0)) as holder:
        job = Nodes(muster, "--nnodes", 2, "--master-port", holder.getsockname()[1])
        assert "the port is held by" in job.start().wait(1).err
