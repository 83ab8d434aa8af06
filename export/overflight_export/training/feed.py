"""Makes examples in worker processes, and deals them out in batches."""

from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from overflight.arrays import Array
from overflight_export.training.clips import Clip
from overflight_export.training.recipe import Schedule
from overflight_export.training.shots import Studio

POOL_BATCHES = 400
FIRST_BATCHES = 20  # in the pool before any is dealt

Examples = Callable[[Studio, np.random.Generator], Sequence[Array]]  # a few rows of each of the loss's inputs


class _Maker(IterableDataset[Sequence[Array]]):
    def __init__(self, examples: Examples, studio: Studio, seed: Sequence[int]) -> None:
        self._examples, self._studio, self._seed = examples, studio, seed

    def __iter__(self) -> Iterator[Sequence[Array]]:
        worker = get_worker_info()
        rng = np.random.default_rng([*self._seed, 0 if worker is None else worker.id])
        while True:
            yield self._examples(self._studio, rng)


def batches(
    examples: Examples, clips: list[Clip], gsd_m: float, schedule: Schedule, seed: Sequence[int], device: str
) -> Iterator[list[Tensor]]:
    """Making an example costs more than learning from it, so each waits in a pool and is shown a few times."""
    cv2.setNumThreads(0)  # the pictures are small, and OpenCV's threads do not survive a fork
    made = iter(
        DataLoader(
            _Maker(examples, Studio(clips, gsd_m), seed),
            batch_size=None,
            num_workers=schedule.workers,
            pin_memory=device == "cuda",
            multiprocessing_context="fork" if schedule.workers else None,  # they share the clips' memory
        )
    )
    pool: list[Tensor] = []
    size, count, wanted = POOL_BATCHES * schedule.batch, 0, float(FIRST_BATCHES * schedule.batch)
    while True:
        while count < wanted:
            columns = [each.to(device, non_blocking=True) for each in next(made)]
            pool = pool or [each.new_empty(size, *each.shape[1:]) for each in columns]
            rows = torch.arange(count, count + len(columns[0]), device=device) % size
            for kept, column in zip(pool, columns, strict=True):
                kept[rows] = column
            count += len(rows)
        rows = torch.randint(min(count, size), (schedule.batch,), device=device)
        yield [kept[rows] for kept in pool]
        wanted += schedule.batch / schedule.showings
