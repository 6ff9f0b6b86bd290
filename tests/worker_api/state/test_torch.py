"""muster.State with real training: a job that is killed ends bit for bit as one that is not."""

import json
import os
import random
import shutil
import signal
import time
from pathlib import Path

import pytest
from support.jobs import PYTHON
from support.results import mentions
from support.state import WITH_PACKAGE, checkpoints, restored, results

TRAIN = Path(__file__).with_name("train.py")


def run(muster, ranks, *arguments, flags=(), **options):
    words = "--warm", "--nproc-per-node", ranks, "--max-restarts", 5, *flags
    return muster.run(*words, TRAIN, *arguments, report=True, **options)


def undisturbed(muster, ranks, way, steps, flags=(), **env):
    job = run(muster, ranks, way, steps, flags=flags, env={**env, "OPTIONS": "every=1000"})
    shutil.rmtree(muster.folder / "ckpt")
    assert len(results(job)) == ranks
    return results(job)


def check_kills(muster, ranks, way, flags=()):
    expected = undisturbed(muster, ranks, way, 12, flags)
    job = run(muster, ranks, way, 12, 6, 11, flags=flags)
    assert results(job) == expected and job.warnings == []
    assert checkpoints(muster.folder / "ckpt") == [12]
    return job


@pytest.mark.parametrize(
    ("ranks", "way"),
    [
        pytest.param(2, "ddp+large+inner", marks=pytest.mark.core),
        (1, "plain+amp+loader+workers"),
        (2, "fsdp+large"),
        (2, "zero+loader"),
    ],
)
def test_kills_cost_two_steps_at_most_and_change_nothing(muster, ranks, way):
    _, second, third = restored(check_kills(muster, ranks, way))
    assert second in (4, 5) and third in (9, 10)


def test_a_step_that_leaves_gradients_for_the_next_is_not_kept(muster):
    assert restored(check_kills(muster, 1, "accumulate")) == [0, 3, 9]


def test_parameters_that_change_beside_the_copy_are_never_torn(muster):
    assert restored(check_kills(muster, 1, "large+clip"))[2] >= 9


@pytest.mark.parametrize("on", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_a_change_between_the_optimizer_and_the_commit_is_kept_or_noticed(muster, on):
    expected = undisturbed(muster, 1, "large+meddle", 22)
    job = run(muster, 1, "large+meddle", 22, 6, 11, 16, 21)
    assert results(job) == expected and restored(job) == [0, 4, 9, 15, 19]


def test_the_same_model_is_not_asked_again_and_what_it_drops_is_freed(muster):
    script = muster.script("""
        import muster, torch, weakref
        calls, ask = [], torch.nn.Module.state_dict
        torch.nn.Module.state_dict = lambda *a, **k: calls.append(1) or ask(*a, **k)
        model = torch.nn.Linear(1100, 1100)
        optimizer = torch.optim.AdamW(model.parameters())
        state = muster.State(None, model=model, optimizer=optimizer, every=1)
        for step in range(state.restore() + 1, 7):
            model(torch.ones(1100)).sum().backward()
            state._copier.await_end()
            optimizer.step()
            if step < 6:
                state.commit(step)
        average = weakref.ref(optimizer.state.pop(model.weight)["exp_avg"])
        print(len(calls), average())
    """)
    assert muster.run(script).out.split() == ["1", "None"]


@pytest.mark.parametrize("swap", ["every", "middle"])
def test_weights_that_are_swapped_around_a_commit_are_never_torn(muster, swap):
    script = muster.script("""
        import os, signal, sys, muster, torch
        from muster._state import arrays
        model = torch.nn.Sequential(*(torch.nn.Linear(200, 200) for _ in range(40)))
        optimizer = torch.optim.SGD(model.parameters(), 0.0, momentum=0.9)
        state = muster.State(None, model=model, optimizer=optimizer, every=1)
        if first := state.restore():
            sys.exit(print(first, max(p.max().item() for p in model.parameters()) < 1))
        swapped = list(model.parameters()) if sys.argv[1] == "every" else [model[21].weight]
        saved, write = [p.data.clone() for p in swapped], arrays.write

        def write_and_swap_back(part, *where):  # The worst moment for it.
            write(part, *where)
            for parameter, weights in zip(swapped, saved) if part is swapped[0] else ():
                parameter.data.copy_(weights)

        for step in range(1, 7):
            model(torch.ones(200)).sum().backward()
            optimizer.step()
            if step == 6:
                state._copier.await_end()
                arrays.write = write_and_swap_back
                for parameter in swapped:
                    parameter.data.fill_(2)
            state.commit(step)
        state._copier.await_end()
        os.kill(os.getpid(), signal.SIGKILL)
    """)
    assert muster.run("--max-restarts", 1, script, swap).out.split() == ["5", "True"]


def test_a_large_tensor_that_a_dict_replaces_is_freed_and_a_lazy_module_fits(muster):
    script = muster.script("""
        import muster, torch, weakref
        model, average, made = torch.nn.LazyLinear(1100), {"weights": torch.zeros(1)}, []
        optimizer = torch.optim.AdamW(model.parameters())
        state = muster.State(None, model=model, optimizer=optimizer, average=average, every=5)
        for step in range(state.restore() + 1, 10):
            model(torch.ones(1100)).sum().backward()
            optimizer.step()
            average["weights"] = torch.empty(20_000_000)
            made.append(weakref.ref(average["weights"]))
            state.commit(step)
        print([step for step, tensor in enumerate(made, 1) if tensor() is not None])
    """)
    assert muster.run(script).out == "[9]\n"


def test_replicas_that_differ_are_kept_by_rank(muster):
    assert restored(check_kills(muster, 2, "ddp+local"))[1] in (4, 5)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("ranks", "way"),
    [
        (2, "ddp+large+amp"),
        (2, "zero+large+cuda12"),
        (1, "fused+accumulate"),
        (1, "large+strided"),
        (1, "large+clip"),
    ],
)
def test_the_same_on_a_gpu(muster, ranks, way):
    assert restored(check_kills(muster, ranks, way, ["--share-gpu"]))[2] >= 9


@pytest.mark.gpu
def test_ten_kills_of_two_fsdp_ranks_change_nothing(muster):
    expected = undisturbed(muster, 2, "fsdp+large", 100, ["--share-gpu"])
    words = "--warm", "--share-gpu", "--nproc-per-node", 2, "--max-restarts", 10
    job = muster.start(*words, TRAIN, "fsdp+large", 100, env={"PACE": 0.02})
    for kill in range(10):
        pid = job.expect(rf"generation={kill} rank={kill % 2} .* pid=(\d+)")[0]
        job.expect(rf"^step \d+ of generation {kill}$", random.randint(2, 5))
        time.sleep(random.uniform(0, 0.03))  # To any moment of a step.
        os.kill(int(pid), (signal.SIGKILL, signal.SIGALRM)[kill % 2])  # Equal ends get a back-off.
    assert results(job.wait(0)) == expected and len(restored(job)) == 11


@pytest.mark.parametrize("on", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_standbys_go_on_from_memory(muster, on):
    flags = ["--share-gpu"] if on == "gpu" else []
    expected = undisturbed(muster, 2, "ddp+large", 12, flags)
    flags += "--standby", "--nproc-per-node", 2, "--max-restarts", 1
    job = muster.start(*flags, TRAIN, "ddp+large+held", 12, 6, report=True)
    job.expect("--standby: 2 workers waiting")
    (muster.folder / "go").touch()
    assert results(job.wait(0)) == expected and job.warnings == []
    assert [event["source"] for event in job.events("restored")] == ["none", "memory"]


def test_what_ddp_replicates_is_kept_once_and_fits_another_world_size(muster):
    run(muster, 2, "ddp", 3)
    script = muster.script("""
        import glob, json, safetensors.torch
        files = sorted(glob.glob("ckpt/step-000000003/*.safetensors"))
        print(json.dumps([sorted(safetensors.torch.load_file(name)) for name in files]))
    """)
    own, _, first, second = json.loads(muster.spawn(PYTHON, script).wait(0).out)
    assert "model.module.1.running_mean" in own and first and second
    assert {"model.module.3.weight", "optimizer.state.0.exp_avg"} <= {*first, *second} - {*own}
    assert restored(run(muster, 3, "ddp", 5)) == [3]
    changed = run(muster, 2, "ddp", 6, env={"WIDTH": 17}, status=1).incident["summary"]
    assert mentions(changed, "StateError", "model.module.0.weight", 16, 17)
    assert checkpoints(muster.folder / "ckpt") == [3, 5]


def test_another_number_of_shards_is_refused(muster):
    run(muster, 2, "fsdp", 2)
    assert mentions(run(muster, 1, "plain", 3, status=1).incident["summary"], "2 shards")


def test_a_nan_does_not_take_the_place_of_the_last_good_step(muster):
    job = run(muster, 1, "nan", 12, env={"OPTIONS": "every=1, save_every=0"})
    assert checkpoints(muster.folder / "ckpt")[-1] == 5 and job.warnings_about("step 6", "NaN")


def test_a_model_that_is_changed_after_the_last_commit_is_not_taken_for_that_step(muster):
    run(muster, 1, "export", 7, env={"OPTIONS": "every=5"})
    assert checkpoints(muster.folder / "ckpt") == [5]


@pytest.mark.parametrize("way", ["ddp+large", "ddp+local"])
def test_under_torchrun_the_same_script_has_the_folder(muster, way):
    expected = undisturbed(muster, 2, way, 12)
    words = "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2", "--max-restarts=1"
    env = {**WITH_PACKAGE, "OPTIONS": "every=2, save_every=0", "GLOO_SOCKET_IFNAME": "lo"}
    job = muster.spawn(PYTHON, *words, TRAIN, way, 9, 8, env=env).wait(0)
    assert restored(job)[1] in (4, 6) and checkpoints(muster.folder / "ckpt") == [8, 9]
    assert results(run(muster, 2, way, 12)) == expected
