"""The plan of the town: a grid of streets, nine lots a block. It repeats for ever, so memory stays flat."""

from dataclasses import dataclass

import numpy as np

from overflight.arrays import Array, Points
from overflight.simulator.scene import Scene
from overflight_engines.errors import InputError

# Street centre lines lie at multiples of BLOCK_M. The next four are measured from them.
BLOCK_M = 72.0
LANE_M = 3.5
KERB_M = 6.2
LOTS_START_M = 9.0
STOP_LINE_M = 10.0
LOT_M = 18.0

PLAZA, LAWN, GARDEN, BUILDING, CAR_PARK = range(5)
# Bay centres within a car park: three rows of seven.
BAYS_M = np.array([(1.5 + 2.5 * bay, row) for row in (2.5, 10.5, 15.5) for bay in range(7)])
_KERB_BAYS_M = (6.5, 6.5, 6.5, 6.5, 6.5, 13.0)

_DRIVING_SHARE = 0.65
_MOST_DRIVING_A_BLOCK = 11  # denser than this, the grid barely moves
MOST_PEOPLE_M2 = 2.0
_PAVEMENT_M2 = (BLOCK_M - 2 * KERB_M - 1) ** 2 - (3 * LOT_M + 1) ** 2  # less what people keep clear of


@dataclass(frozen=True)
class Town:
    blocks: Array  # (2,) along x and y
    lot_corner_m: Points  # south-west
    lot_use: Array
    bay_xy_m: Points
    bay_heading_rad: Array
    bay_length_m: Array
    # The whole town holds more than the camera sees, so that there is always someone to replace whoever leaves.
    people: int
    driving: int
    parked: int

    @property
    def size_m(self) -> Array:
        return self.blocks * BLOCK_M


def plan_town(scene: Scene, least_size_m: Array, rng: np.random.Generator) -> Town:
    """Gives over as many lots to car parks and plazas as the scene's counts need."""
    blocks = np.ceil(least_size_m / BLOCK_M).astype(int)
    block_corner_m = np.argwhere(np.ones(blocks)) * BLOCK_M
    count = len(block_corner_m)
    views = count * BLOCK_M**2 / scene.area_m2
    spare = 1.05 + 90 / np.sqrt(scene.area_m2)  # a small view strays further from the town's average

    driving = int(np.ceil(min(scene.vehicles * views * _DRIVING_SHARE, count * _MOST_DRIVING_A_BLOCK)))
    parked = max(scene.vehicles * views - driving, 0)
    kerb_bays = count * 4 * len(_KERB_BAYS_M)
    people = scene.pedestrians * views

    def lots_needed(factor: float) -> Array:
        car_parks = (parked * factor - kerb_bays) / len(BAYS_M)
        plazas = (people * factor / MOST_PEOPLE_M2 - count * _PAVEMENT_M2) / LOT_M**2
        return np.asarray(np.ceil(np.maximum([car_parks, plazas], 0)), int)

    if lots_needed(1.05).sum() > count * 9:
        raise InputError(
            f"simulator: {scene.pedestrians} pedestrians and {scene.vehicles} vehicles do not fit in "
            f"{scene.width}x{scene.height} pixels at {scene.gsd_m} m; ask for fewer, or for a larger frame"
        )
    needed = next(n for n in map(lots_needed, np.linspace(spare, 1.05, 20)) if n.sum() <= count * 9)
    # Uses are dealt along a low-discrepancy sequence, so that every view holds much the same mix.
    lot = np.argwhere(np.ones(3 * blocks))
    rank = np.argsort(np.argsort((lot @ (0.7549, 0.5698) + rng.random() + rng.normal(0, 0.06, len(lot))) % 1))
    use = np.digitize((rank - needed.sum()) / max(len(lot) - needed.sum(), 1), (0.45, 0.58, 0.66, 0.92))
    use[rank < needed.sum()] = PLAZA
    use[rank < needed[0]] = CAR_PARK
    lot_corner_m = lot // 3 * BLOCK_M + LOTS_START_M + lot % 3 * LOT_M

    lot_xy_m = (lot_corner_m[use == CAR_PARK, None] + BAYS_M).reshape(-1, 2)
    lot_bays = np.column_stack([lot_xy_m, rng.choice([-np.pi / 2, np.pi / 2], len(lot_xy_m)), [5.0] * len(lot_xy_m)])
    bays = np.vstack([lot_bays, *(_kerb_bays(block_corner_m, side, rng) for side in range(4))])
    spare_people, spare_parked = int((people + 5 * views) * spare), int((parked + 5 * views) * spare)
    return Town(blocks, lot_corner_m, use, bays[:, :2], bays[:, 2], bays[:, 3], spare_people, driving, spare_parked)


def _kerb_bays(block_corner_m: Points, side: int, rng: np.random.Generator) -> Array:
    """Rows of x, y, heading and length along one side of every block, facing the way the traffic goes."""
    length_m = rng.permuted(np.tile(_KERB_BAYS_M, (len(block_corner_m), 1)), axis=1)
    along_m = length_m.cumsum(axis=1) - length_m / 2 - sum(_KERB_BAYS_M) / 2
    from_middle_m = (along_m + 1j * (BLOCK_M - LANE_M - KERB_M) / 2) * 1j**side
    xy_m = block_corner_m[:, None] + BLOCK_M / 2 + np.stack([from_middle_m.real, from_middle_m.imag], axis=-1)
    return np.column_stack([xy_m.reshape(-1, 2), np.full(length_m.size, side * np.pi / 2), length_m.ravel()])
