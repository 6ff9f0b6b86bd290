"""How long `muster doctor` takes on a healthy node."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time

from benchmarks.runner.case import Case, Context, Measure, Unavailable

# Assumed, not measured. Where there are GPUs, the case doctor_gpu times the real thing.
SLOW_LIBRARIES = "context_ms 2000\ncommunicator_ms 1000\n"


def time_doctor(context: Context, variables: dict[str, str]) -> float:
    command = [str(context.program("muster")), "doctor", "--standalone", "--json"]
    environment = {**os.environ, "PYTHON_EXEC": sys.executable, **variables}
    began = time.monotonic()
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
    took = time.monotonic() - began
    pairs = json.loads(done.stdout)["nodes"][0]["pairs"]
    if not pairs or not all(pair["all_reduce"] for pair in pairs):
        raise Unavailable("doctor found no CUDA or no NCCL to try")
    return took


def on_stand_ins(context: Context, _: str) -> dict[str, float]:
    libraries = context.build / "lib" / "stand_ins"
    if not (libraries / "cuda").exists():
        raise Unavailable("the stand-in libraries are missing; build with -DMUSTER_TESTS=ON")
    wheel = context.scratch / "nvidia" / "nccl"  # It comes before any NCCL that pip has installed.
    wheel.mkdir(parents=True)
    (wheel / "lib").symlink_to(libraries / "cuda")
    gpus = range(2 if context.quick else 8)
    machine = context.scratch / "machine"
    facts = f"count {len(gpus)}\ndriver 580.1\ncuda 13000\nnccl 22809\n" + "".join(
        f"gpu{gpu}.uuid GPU-{gpu}\ngpu{gpu}.total {80 << 30}\n" for gpu in gpus
    )
    variables = {
        "STAND_IN_MACHINE": str(machine),
        "LD_LIBRARY_PATH": f"{libraries}:{libraries / 'cuda'}",
        "PYTHONPATH": str(context.scratch),
        "CUDA_VISIBLE_DEVICES": ",".join(map(str, gpus)),
        "MUSTER_DOCTOR_MIB": "1",  # The stand-ins move data on the CPU, which a GPU would do.
    }
    samples = {}
    for key, delays in (("instant", ""), ("slow", SLOW_LIBRARIES)):
        machine.write_text(facts + delays)
        samples[key] = time_doctor(context, variables)
    return samples


def on_real_gpus(context: Context, _: str) -> dict[str, float]:
    return {"real": time_doctor(context, {})}


CASES = [
    Case(
        "doctor",
        (
            Measure("instant", "doctor on 8 stand-in GPUs", "s", peer=None),
            Measure(
                "slow",
                "the same, if a context takes 2 s and a communicator 1 s",
                "s",
                peer=None,
                target_value=20,
            ),
        ),
        ("muster",),
        on_stand_ins,
        repeats=2,
    ),
    Case(
        "doctor_gpu",
        (Measure("real", "doctor on this machine's GPUs", "s", peer=None),),
        ("muster",),
        on_real_gpus,
        repeats=2,
        needs_gpu=True,
    ),
]
