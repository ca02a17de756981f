"""A command's options on their way to a worker, which on a cluster has a disk of its own."""

import hashlib
from dataclasses import dataclass, replace

from karl.models.family import Setup
from karl.research.parallel import on_a_cluster
from karl_shared.atomic import replace_file
from karl_shared.home import karl_home


@dataclass(frozen=True)
class WorkerSetup:
    original: Setup
    on_cluster: bool = False
    weights: bytes | None = None

    @classmethod
    def of(cls, setup: Setup) -> "WorkerSetup":
        """Call this within the `cluster` block, where it also reads the weights to send along."""
        if not on_a_cluster():
            return cls(setup)
        return cls(setup, True, setup.weights.read_bytes() if setup.weights else None)

    def setup(self) -> Setup:
        """A cluster's worker keeps its embeddings, and the weights, under its own KARL_HOME."""
        if not self.on_cluster:
            return self.original
        folder, weights = karl_home() / "cache", None
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.weights is not None:
            weights = folder / f"{hashlib.sha256(self.weights).hexdigest()[:16]}.safetensors"
            replace_file(weights, self.weights)
        return replace(self.original, cache=folder / self.original.cache.name, weights=weights)
