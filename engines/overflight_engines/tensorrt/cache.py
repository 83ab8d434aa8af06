"""Built engines on disk. A build can take minutes, and fits only one model, TensorRT version and GPU."""

import hashlib
import os
import uuid
from dataclasses import dataclass
from pathlib import Path

from overflight_engines.model import Model

RECIPE = 1  # raise it when builder.py or half_precision.py would build a different engine
SEAL_BYTES = hashlib.sha256().digest_size


@dataclass(frozen=True)
class CacheEntry:
    """The file is a SHA-256 of key and plan, then the plan. TensorRT never sees one that is cut short or foreign."""

    path: Path
    key: bytes

    def read(self) -> bytes | None:
        try:
            content = self.path.read_bytes()
        except OSError:
            return None
        seal, plan = content[:SEAL_BYTES], content[SEAL_BYTES:]
        return plan if seal == self._seal(plan) else None

    def write(self, plan: bytes) -> None:
        """Readers see the old file or the whole new one, also when two processes write at once."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_suffix(f".{uuid.uuid4().hex}.part")
        try:
            draft.write_bytes(self._seal(plan) + plan)
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)

    def _seal(self, plan: bytes) -> bytes:
        return hashlib.sha256(self.key + plan).digest()


def cache_entry(model: Model, network: str, tensorrt_version: str, gpu: str) -> CacheEntry:
    key = repr((RECIPE, model.hashes[network], model.profiles[network], tensorrt_version, gpu, os.uname().machine))
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "overflight" / "tensorrt"
    return CacheEntry(folder / f"{network}-{hashlib.sha256(key.encode()).hexdigest()[:16]}.plan", key.encode())
