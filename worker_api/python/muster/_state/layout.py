"""Where each array lies in a safetensors file, for writing and for reading."""

from __future__ import annotations

import json
import os
from typing import Any

from . import arrays

#: The last entry of a rank's own file: the JSON of all that is no array.
DESCRIPTION = "muster.json"
LONGEST_HEADER = 100_000_000  # safetensors' own limit.
_ALIGNMENT = 4096


class Layout:
    """Of one file. It stays valid while the arrays keep their names, types and shapes."""

    def __init__(self, members: dict[int, tuple[dict[str, Any], int]]) -> None:
        """Takes each array's facts and size, by its index."""

        def order(index: int) -> int:  # By alignment, since the format allows no gaps.
            size = members[index][1]
            return -min(256, size & -size)

        header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
        starts, self._end = {}, 0
        for index in sorted(members, key=order):
            facts, size = members[index]
            dtype = arrays.SAFETENSORS_TYPES.get(facts["dtype"])
            starts[index], self._end = self._end, self._end + size
            header[facts["name"]] = {
                "dtype": dtype or "U8",
                "shape": facts["shape"] if dtype else [size],
                "data_offsets": [starts[index], self._end],
            }
        self._header = json.dumps(header, separators=(",", ":"))[:-1]
        self._start = -(-(len(self._header) + 256) // _ALIGNMENT) * _ALIGNMENT
        self.offsets = {index: self._start + start for index, start in starts.items()}
        self.sizes = {index: size for index, (_, size) in members.items()}

    def size(self, description: bytes) -> int:
        return self._start + self._end + len(description)

    def write_frame(self, file: int, description: bytes) -> None:
        """All but the arrays."""
        header, span = self._header, [self._end, self._end + len(description)]
        if description:
            entry = {"dtype": "U8", "shape": [len(description)], "data_offsets": span}
            header += f',"{DESCRIPTION}":{json.dumps(entry)}'
        length = self._start - 8
        text = length.to_bytes(8, "little") + f"{header}}}".ljust(length).encode()
        arrays.write_bytes(text, file, 0)
        arrays.write_bytes(description, file, self._start + self._end)


def read_index(file: int) -> dict[str, tuple[int, int, int]]:
    """The file, offset and size of each entry. Raises one of Python's errors if it is damaged."""
    length, size = int.from_bytes(os.pread(file, 8, 0), "little"), os.fstat(file).st_size
    if length > min(LONGEST_HEADER, size):
        raise ValueError("a header is longer than its file")
    index = {}
    for name, entry in json.loads(os.pread(file, length, 8)).items():
        if name != "__metadata__":
            begin, end = map(int, entry["data_offsets"])
            if not 0 <= begin <= end <= size - length - 8:
                raise ValueError(f"{name} lies outside its file")
            index[name] = file, 8 + length + begin, end - begin
    return index
