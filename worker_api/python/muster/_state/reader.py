"""Reads the files of one kept step into arrays."""

from __future__ import annotations

import json
import math
from typing import Any

from . import arrays, layout, pinned, values
from .errors import StateError


class Reader:
    """The script's arrays are first asked for, and then all filled at once. So a mismatch changes
    nothing."""

    def __init__(self, files: list[int], live: list[Any]) -> None:
        """The rank's own file comes first. `live` are the script's parameters and the like."""
        self._index = {k: v for file in files[::-1] for k, v in layout.read_index(file).items()}
        file, offset, size = self._index[layout.DESCRIPTION]
        text = bytearray(size)
        arrays.read_bytes(memoryview(text), file, offset)
        self.description: dict[str, Any] = json.loads(text)
        self._made: dict[int, Any] = {}
        self._reads: list[tuple[Any, int, int]] = []
        self._pinned = {file: pinned.find(file) for file in files}
        self._busy: set[int] = set()  # GPUs that have reads queued.
        self._sharded = [array for array in live if arrays.is_sharded(array)]
        parts = map(arrays.local, live)
        self._gpu = next((part.device for part in parts if arrays.is_on_gpu(part)), None)
        self._layouts: dict[str, Any] = {}

    def facts(self, node: Any) -> dict[str, Any] | None:
        """If the node is an array."""
        return self.description["arrays"][node[0]] if isinstance(node, list) else None

    def value(self, node: Any, live: Any = None) -> Any:
        """An array is read straight into `live`, where that is its like."""
        facts = self.facts(node)
        if facts is None or not isinstance(live, values.array_types()):
            return values.decode(node, self._new_array)
        shard = facts.get("shard")
        shape = shard["shape"] if shard else facts["shape"]
        if list(live.shape) != shape:
            raise StateError(f"{facts['name']} has shape {list(live.shape)}, but {shape} was kept")
        now = arrays.sharding_of(live) if arrays.is_sharded(live) else None
        if now != (shard and {key: value for key, value in shard.items() if key != "stride"}):
            raise _other_sharding(facts)
        if node[0] in self._made or not arrays.fits(live, facts):
            return self._new_array(node[0])
        self._reads.append(self._locate(arrays.local(live), facts))
        self._made[node[0]] = live
        return live

    def _new_array(self, index: int) -> Any:
        if index not in self._made:
            facts = self.description["arrays"][index]
            if math.prod(facts["shape"]) > self._index[facts["name"]][2]:
                raise ValueError(f"{facts['name']} is shorter than its shape")
            part = arrays.empty(facts, self._device(facts["place"]))
            self._made[index] = made = self._as_shard(part, facts) if "shard" in facts else part
            read = self._locate(arrays.local(made), facts)  # A shard may be on another device.
            if not self._start(*read):
                self._reads.append(read)
        return self._made[index]

    def _device(self, place: str) -> Any:
        if place != "cuda" or self._gpu:
            return self._gpu if place == "cuda" else "cpu"
        torch = __import__("torch")
        return "cuda" if torch.cuda.is_available() and not torch.version.hip else "cpu"

    def _as_shard(self, part: Any, facts: dict[str, Any]) -> Any:
        """An optimizer's state has the mesh and the placements of some parameter."""
        if not self._layouts:
            for array in {(a.device_mesh, a.placements): a for a in self._sharded}.values():
                self._layouts[arrays.sharding_of(array)["mesh"]] = array
                self._layouts.update((repr(one), one) for one in array.placements)
        shard, torch = facts["shard"], __import__("torch")
        kinds = __import__("torch.distributed._tensor", fromlist=["DTensor"])
        known = {**self._layouts, repr(kinds.Replicate()): kinds.Replicate()}
        if not all(key in known for key in (shard["mesh"], *shard["placements"])):
            raise _other_sharding(facts)
        mesh, placements = known[shard["mesh"]].device_mesh, [known[p] for p in shard["placements"]]
        shape = {"shape": torch.Size(shard["shape"]), "stride": tuple(shard["stride"])}
        return kinds.DTensor.from_local(part, mesh, placements, run_check=False, **shape)

    def _locate(self, part: Any, facts: dict[str, Any]) -> tuple[Any, int, int]:
        file, offset, size = self._index[facts["name"]]
        if size != part.nbytes:
            raise ValueError(f"{facts['name']} has {size} bytes instead of {part.nbytes}")
        return part, file, offset

    def _start(self, part: Any, file: int, offset: int) -> bool:
        """If a GPU can read it by itself."""
        source = self._pinned[file]
        if not source or not arrays.is_on_gpu(part):
            return False
        from .gpu import gpu_at

        gpu_at(part.get_device()).start_read(part, source, offset)
        self._busy.add(part.get_device())
        return True

    def await_fill(self) -> None:
        while self._busy:
            __import__("torch").cuda.current_stream(self._busy.pop()).synchronize()

    def fill(self) -> None:
        """A GPU may still be at it afterwards, on this thread's stream."""
        on_gpus: dict[int, list[tuple[Any, int, int]]] = {}
        for part, file, offset in self._reads:
            if self._start(part, file, offset):
                continue
            if arrays.is_on_gpu(part):
                on_gpus.setdefault(part.device.index, []).append((part, file, offset))
            elif arrays.is_reachable(part):
                arrays.read_bytes(arrays.host_bytes(part), file, offset)
            else:
                staged = part.cpu()
                arrays.read_bytes(arrays.host_bytes(staged), file, offset)
                part.copy_(staged)
        for index, reads in on_gpus.items():
            from .gpu import gpu_at

            gpu_at(index).read(reads)


def _other_sharding(facts: dict[str, Any]) -> StateError:
    shard = facts.get("shard")
    how = f"over the mesh {shard['mesh']} as {', '.join(shard['placements'])}" if shard else "whole"
    return StateError(f"{facts['name']} was kept {how}, and muster does not reshard")
