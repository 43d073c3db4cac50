"""Writes memory snapshots in PyTorch's layout, by playing an allocator."""

import pickle

MB = 1 << 20
FORWARD = {"filename": "/env/site-packages/torch/nn/modules/linear.py", "line": 125, "name": "forward"}
ADAM = {"filename": "/env/site-packages/torch/optim/adam.py", "line": 170, "name": "_init_group"}
NATIVE = {"filename": "??", "line": 0, "name": "at::empty"}


class Allocator:
    """Each block has a segment of its own."""

    def __init__(self):
        self.entries = []
        self.live = {}
        self.cached = {}
        self._frames = {}

    def _note(self, action, size, frames=(), **more):
        time = 1_000_000 + len(self.entries)
        self.entries.append({"action": action, "size": size, "time_us": time, "frames": list(frames), **more})

    def stack(self, line, inside=None):
        own = self._frames.setdefault(line, {"filename": "/work/fit.py", "line": line, "name": "main"})
        return [NATIVE, *([inside] if inside else []), own]

    def allocate(self, size, line, inside=None):
        address = next((address for address, cached in self.cached.items() if cached == size), None)
        if address is None:
            address = (1 + len(self.live) + len(self.cached)) << 34
            self._note("segment_alloc", size, addr=address)
        self.cached.pop(address, None)
        self.live[address] = size, self.stack(line, inside)
        self._note("alloc", size, self.live[address][1], addr=address)
        return address

    def free(self, address):
        self.cached[address], _ = self.live.pop(address)
        for action in ("free_requested", "free_completed"):
            self._note(action, self.cached[address], self.stack(999), addr=address)

    def fail(self, size, line, device_free=0):
        self._note("oom", size, self.stack(line), device_free=device_free)

    def start_history(self):
        """Forget all so far, as if the history had not been kept."""
        self.entries = []
        self.live = {address: (size, []) for address, (size, _) in self.live.items()}

    def snapshot(self, **segment):
        blocks = [(address, size, "active_allocated", frames) for address, (size, frames) in self.live.items()]
        blocks += [(address, size, "inactive", []) for address, size in self.cached.items()]
        segments = [
            {
                "device": 0,
                "address": address,
                "total_size": size,
                "blocks": [{"size": size, "requested_size": size, "state": state, "frames": frames}],
                **segment,
            }
            for address, size, state, frames in blocks
        ]
        return {"segments": segments, "device_traces": [self.entries]}

    def write(self, path, **segment):
        path.write_bytes(pickle.dumps(self.snapshot(**segment)))
        return path
