"""`muster store`: a plain store, and a coordinator outside the job."""

import signal

import pytest
from support.nodes import Nodes, kill_node


def serve(muster, *words, **options):
    store = muster.start("store", *words, **options)
    return store, store.expect(r"serving on .*:(\d+)")[0]


def test_either_of_two_nodes_may_die_and_so_may_the_store(muster):
    store, port = serve(muster, "--port", 0)
    flags = ("--nnodes=1:2", f"--rdzv-endpoint=127.0.0.1:{port}", "--rdzv-conf=is_host=0")
    job = Nodes(muster, *flags, "--rdzv-id=pair", "--node-timeout=1h")
    a, b = job.start(), job.start()
    job.running(a, b)
    for _ in range(2):
        kill_node(a)
        job.running(b)
        a, b = b, job.start()
        job.running(a, b)

    store.signal(signal.SIGTERM)
    assert "job pair: begun by" in store.wait(0).err
    b.expect("now coordinates the job")
    job.finish(a, b)


def test_jobs_share_it_by_name_and_a_name_can_be_used_again(muster):
    store, port = serve(muster, "--port", 0)
    flags = ("--nnodes=2", "--rdzv-backend=c10d", f"--rdzv-endpoint=localhost:{port}")
    program = ("--no-python", "sh", "-c", "echo $TORCHELASTIC_RUN_ID $MUSTER_GENERATION; exit $0")
    for names in (["x", "y"], ["x"]):
        nodes = [
            (name, muster.start(*flags, "--nproc-per-node=1", "--rdzv-id", name, *program, 0))
            for name in names * 2
        ]
        for name, node in nodes:
            assert node.wait(0).out.split()[-2:] == [name, "0"]
    store.expect("job x: ended with status 0", count=2)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (
            ["--port=0", "--bind=::", "--allow=10.0.0.0/33"],
            "'10.0.0.0/33' is no address, nor a network",
        ),
        (["--allow", "10.0.0.0/8"], "--allow needs --bind"),
        (["--port", "http"], "--port: "),
        (["--secret-file", "absent"], "absent"),
    ],
)
def test_a_wrong_command_says_why(muster, words, complaint):
    assert complaint in muster.run("store", *words, status=2).err
