from support.jobs import BUILD

HELLO = BUILD / "bin" / "hello"


def test_each_rank_hears_from_the_next(muster):
    job = muster.run("--nproc-per-node", 4, "--no-python", HELLO)
    heard = [f"rank {r} of 4 heard: hello from rank {(r + 1) % 4}" for r in range(4)]
    assert sorted(job.out.splitlines()) == [*heard, "the ranks add up to 6"]


def test_it_runs_alone_with_no_launcher(muster):
    job = muster.spawn(HELLO).wait(0)
    assert job.out == "rank 0 of 1 heard: hello from rank 0\nthe ranks add up to 0\n"
