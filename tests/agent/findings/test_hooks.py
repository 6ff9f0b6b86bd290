"""The hooks behind the findings change no result, and one that breaks costs only evidence."""

import sys

from support.findings import findings_of

SCRIPT = """
import random, sys, traceback, torch
from torch.utils.data import DataLoader

class Fragile:
    def __getattr__(self, name):
        raise SystemExit(f"the batch was asked for {name}")

def train(compiled):
    model = torch.nn.Linear(3, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    forward, step = model, optimizer.step
    if compiled:
        forward = torch.compile(model, backend="eager", fullgraph=True)
        step = torch.compile(optimizer.step, backend="eager")
    for batch in DataLoader(torch.randn(24, 3), batch_size=2, shuffle=True):
        forward(batch).square().sum().backward()
        step()
        optimizer.zero_grad()
    print(model.weight.tolist(), torch.rand(1).item(), random.random())

torch.manual_seed(1)
random.seed(1)
for odd in (Fragile(), torch.eye(2).to_sparse(), torch.empty(2, device="meta"), iter([7])):
    assert next(iter(DataLoader([0], collate_fn=lambda _: odd))) is odd
train(compiled=True)
print(dict(torch._dynamo.utils.counters["stats"]))
train(compiled=False)
try:
    next(iter(DataLoader([0], collate_fn=lambda _: 1 / 0)))
except ZeroDivisionError:
    print(traceback.format_exc())

hook = sys.modules.get("_muster_bootstrap.hooks.torch.training")
if hook:
    print("steps counted:", hook._log.steps, file=sys.stderr)
    vars(hook._log).clear()
train(compiled=False)
"""


def test_results_are_those_of_plain_python_even_when_the_hooks_break(muster):
    script = muster.script(SCRIPT)
    plain = muster.spawn(sys.executable, script)
    watched = muster.run(script, report=True)
    assert watched.out == plain.wait(0).out
    assert int(watched.expect(r"steps counted: (\d+)")[0]) >= 12
    assert "Traceback" not in watched.err
    assert findings_of(watched) == {}


def test_a_torch_with_none_of_the_expected_insides_is_left_alone(muster):
    for module in ("utils/data/dataloader", "optim/optimizer", "nn/parallel/data_parallel"):
        muster.script("", f"torch/{module}.py")
    muster.script("__version__ = '9.0'\n_utils = None", "torch/__init__.py")
    script = muster.script("""
        import torch.nn.parallel.data_parallel, torch.optim.optimizer, torch.utils.data.dataloader
        print(torch.__version__)
    """)
    job = muster.run("--quiet", script)
    assert (job.out, job.err) == ("9.0\n", "")


def test_batches_are_compared_by_a_bounded_sample(muster):
    muster.script("__version__ = '1.0'\n_utils = None\nclass Tensor: ...", "torch/__init__.py")
    script = muster.script("""
        import torch, types
        from _muster_bootstrap.hooks.torch._batch_digest import digest

        def nested(depth):
            return [nested(depth - 1)] if depth else 1

        assert digest("a" * 1023 + "b") != digest("a" * 1024)
        assert digest("ab" + "a" * 1023) == digest("a" * 1025)
        assert digest([0] * 15 + [1]) != digest([0] * 16) == digest([0] * 16 + [1])
        assert digest([[0] * 16] * 4 + [1]) == digest([[0] * 16] * 4)
        assert digest(nested(6)) is not None and digest(nested(7)) is None
        assert digest(types.SimpleNamespace(a=1)) == digest({"a": 1}) != digest({"a": 2})
        assert digest(types.SimpleNamespace(_a=1)) is None
    """)
    muster.run(script)
