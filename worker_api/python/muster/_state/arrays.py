"""What is common to NumPy's arrays, torch's tensors and the local parts of its DTensors."""

from __future__ import annotations

import ctypes
import os
import sys
from operator import attrgetter
from typing import Any

from .values import Unsupported, torch_dtype

#: By the name that torch and NumPy have for it. Any other is stored as bytes.
SAFETENSORS_TYPES = {
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    **{f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"U{bits}" for bits in (8, 16, 32, 64)},
    "bfloat16": "BF16",
    "bool": "BOOL",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2",
}


def is_tensor(array: Any) -> bool:
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)


def is_sharded(array: Any) -> bool:
    return hasattr(array, "_local_tensor")


def local(array: Any) -> Any:
    return getattr(array, "_local_tensor", array)


def addresses(tensors: list[Any]) -> list[int]:
    """Of their local parts."""
    return [getattr(tensor, "_local_tensor", tensor).data_ptr() for tensor in tensors]


def size_of(array: Any) -> int:
    """The bytes of its local part."""
    return int(local(array).nbytes)


def copy_of(array: Any) -> Any:
    return array.detach().clone() if is_tensor(array) else array.copy()


def forms(arrays: list[Any]) -> list[Any]:
    return [*map(attrgetter("shape"), arrays), *map(attrgetter("dtype"), arrays)]


def versions(arrays: list[Any]) -> list[int]:
    """torch counts most changes in place, but not those made through `.data`."""
    try:
        return [array._version for array in arrays]
    except (AttributeError, RuntimeError):
        return [a._version if is_tensor(a) and not a.is_inference() else 0 for a in arrays]


def describe(array: Any, name: str) -> dict[str, Any]:
    """All that a reader needs to make the like. Raises Unsupported."""
    part = local(array)
    if is_tensor(part):
        torch = sys.modules["torch"]
        plain = type(part).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        odd = not plain or part.layout != torch.strided or part.is_quantized or part.is_meta
        place = part.device.type
    else:
        odd, place = part.dtype.kind not in "biufc" or not part.dtype.isnative, "numpy"
    if odd:
        error = Unsupported(f"no dense array of numbers ({type(part).__name__}, {part.dtype})")
        error.path.append(name)
        raise error
    dtype = str(part.dtype).rpartition(".")[2]
    facts = {"name": name, "dtype": dtype, "shape": list(part.shape), "place": place}
    if is_sharded(array):
        facts["shard"] = {**sharding_of(array), "stride": list(array.stride())}
    return facts


def sharding_of(array: Any) -> dict[str, Any]:
    mesh = array.device_mesh
    return {
        "shape": list(array.shape),
        "mesh": f"{list(mesh.mesh.shape)} {list(mesh.mesh_dim_names or ())}",
        "placements": [repr(placement) for placement in array.placements],
    }


def fits(array: Any, facts: dict[str, Any]) -> bool:
    """Whether the stored bytes can go straight into this array."""
    part = local(array)
    dense = part.is_contiguous() if is_tensor(part) else part.flags.carray
    same = str(part.dtype).rpartition(".")[2] == facts["dtype"]
    return bool(dense and same and list(part.shape) == facts["shape"] and is_reachable(part))


def is_reachable(part: Any) -> bool:
    """Whether its bytes can be copied by their address."""
    return not is_tensor(part) or part.is_cpu or is_on_gpu(part)


def is_on_gpu(part: Any) -> bool:
    return is_tensor(part) and part.is_cuda and not sys.modules["torch"].version.hip


def empty(facts: dict[str, Any], device: Any) -> Any:
    """For the local part."""
    if facts["place"] == "numpy":
        numpy = __import__("numpy")
        dtype = numpy.dtype(facts["dtype"])
        if dtype.kind not in "biufc":
            raise ValueError(f"{dtype} is no type of number")
        return numpy.empty(facts["shape"], dtype)
    dtype = torch_dtype(facts["dtype"])
    return __import__("torch").empty(facts["shape"], dtype=dtype, device=device)


def host_bytes(part: Any) -> Any:
    """The memory of a dense array on the CPU. It is valid while the array lives."""
    address = part.data_ptr() if is_tensor(part) else part.ctypes.data
    return memoryview((ctypes.c_char * part.nbytes).from_address(address)).cast("B")


def write(part: Any, file: int, offset: int) -> None:
    if is_tensor(part):
        dense = part if part.is_cpu and part.is_contiguous() else part.detach().cpu().contiguous()
    else:
        dense = part if part.flags.c_contiguous else part.copy()
    write_bytes(host_bytes(dense), file, offset)


def write_bytes(data: Any, file: int, offset: int) -> None:
    while data:
        count = os.pwrite(file, data, offset)
        data, offset = data[count:], offset + count


def read_bytes(target: Any, file: int, offset: int) -> None:
    while target:
        count = os.preadv(file, [target], offset)
        if not count:
            raise ValueError("a file ends too soon")
        target, offset = target[count:], offset + count
