"""A gloo job whose rank 0 makes every call of TCPStore, on torch's server and on muster's."""

import os
from datetime import timedelta

import torch
import torch.distributed as dist

PATIENCE = timedelta(seconds=200)


def times_out(call):
    try:
        call()
    except RuntimeError:
        return True
    return False


def use(store):
    count_before = store.num_keys()
    keys_before = set(store.list_keys()) if hasattr(store, "list_keys") else set()
    large = bytes(range(256)) * 20_000
    store.set("text", "one")
    store.set("large", large)
    seen = {
        "get": (store.get("text"), store.get("large") == large),
        "add": (store.add("count", 5), store.add("count", -7), store.get("count")),
        "compare_set": [
            store.compare_set(*arguments)
            for arguments in [("c", "x", "y"), ("c", "", "y"), ("c", "x", "z"), ("c", "y", "z")]
        ],
        "wait": store.wait(["text", "count"]),
        "delete_key": (store.delete_key("large"), store.delete_key("large")),
    }
    if hasattr(store, "check"):
        seen["check"] = (store.check(["text", "c"]), store.check(["text", "large"]))
    if hasattr(store, "multi_set"):
        store.multi_set(["m", "n"], ["1", "2"])
        store.append("m", "0")
        seen["multi_get"] = store.multi_get(["n", "m"])
    if hasattr(store, "queue_push"):
        store.queue_push("q", "x")
        store.queue_push("q", "y")
        seen["queue"] = [store.queue_len("q"), store.queue_pop("q"), store.queue_pop("q")]
    if hasattr(store, "barrier"):
        seen["barrier"] = store.barrier("b", 1)
    if hasattr(store, "list_keys"):
        seen["list_keys"] = sorted(set(store.list_keys()) - keys_before)
    seen["num_keys"] = store.num_keys() - count_before
    seen["timeout"] = times_out(lambda: store.wait(["never"], timedelta(milliseconds=50)))
    seen["after a timeout"] = store.add("count", 2)
    return seen


def connect(port, serve):
    return dist.TCPStore("127.0.0.1", port, is_master=serve, timeout=PATIENCE)


dist.init_process_group("gloo")
total = torch.tensor([dist.get_rank() + 1])
dist.all_reduce(total)
if dist.get_rank() == 0:
    expected = use(connect(0, serve=True))
    seen = use(connect(int(os.environ["MASTER_PORT"]), serve=False))
    assert seen == expected, f"{seen}\n{expected}"
    print(f"torch {torch.__version__} sums to {total.item()}, and agrees on {', '.join(seen)}")
dist.barrier()
dist.destroy_process_group()
