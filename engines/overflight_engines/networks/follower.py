"""AerialMPTNet at edge size: Siamese branches for looks, an LSTM and a graph network for motion."""

import torch
from torch import Tensor, nn

from overflight_engines.networks.layers import conv, planes
from overflight_engines.networks.parts import Parts, excitation
from overflight_engines.networks.peaks import find_peaks

FEATURES = 32
TARGET_PX = 16


class AerialMPTNet(nn.Module):
    """Finds each track's object in its search patch. Lengths are in patch pixels, steps in patch pixels a frame.

    target      (n, 16, 16, 4) uint8: the object in the previous frame; channels as for the detector
    search      (n, s, s, 4) uint8: the current frame around where it is expected; s is 24 to 112, a multiple of 8
    memory      (n, 32): the track's long-term template
    flags       (n, 3), each 0 or 1: the target patch shows the object; there is a memory; it is a vehicle
    history     (n, 5, 3): the last steps, oldest first, as x, y and 1 (all 0 where the track is younger)
    neighbours  (n, 8, 5): offset in neighbour radii, last step, and 1 (all 0 where there are fewer)
    prior       (n, 4): the last position from the search patch's middle, the filter's spread, the time step's doubt

    peaks       (n, 4, 2): where the object may be, from the search patch's middle
    looks       (n, 4): the log odds that each is the object; -60 where there are fewer peaks
    motion      (n, 3): the expected step and the log of its spread
    template    (n, 32): the features of the target patch

    Looks and motion come out apart because the real time step may only be known once all tracks have been seen.
    """

    outputs = ("peaks", "looks", "motion", "template")

    def __init__(self, parts: Parts, width: int = 1) -> None:
        super().__init__()
        self.parts, self.width = parts, width
        narrow, wide = 16 * width, 32 * width
        # Without padding a 16 px patch gives exactly one cell, and any search size gives the same cells.
        self.siamese = nn.Sequential(
            conv(4, narrow, 4, 2, 0),
            conv(narrow, narrow, padding=0),
            conv(narrow, wide, padding=0),
            nn.Conv2d(wide, FEATURES, 3),
        )
        self.excite, self.excite_joined = excitation(FEATURES, parts), excitation(FEATURES, parts)
        self.condition = nn.Sequential(nn.Linear(2 * FEATURES + 3, 64), nn.ReLU(), nn.Linear(64, 3 * FEATURES))
        self.unlike = nn.Conv2d(FEATURES, FEATURES, 1, bias=False)
        self.gated = nn.Conv2d(FEATURES, FEATURES, 1, bias=False)
        self.match = nn.Sequential(nn.ReLU(), nn.Conv2d(FEATURES, wide, 1), nn.ReLU(), nn.Conv2d(wide, 3, 1))
        if parts.lstm:
            self.lstm = nn.LSTMCell(3, 32)  # unrolled: TensorRT makes a loop of an LSTM, and no CUDA graph holds one
        if parts.gcnn:
            self.graph = nn.Sequential(nn.Linear(7, 16), nn.ReLU(), nn.Linear(16, 32), nn.ReLU())
        self.predict = nn.Sequential(nn.Linear(32 * (parts.lstm + parts.gcnn) + 3, 64), nn.ReLU(), nn.Linear(64, 3))

    def forward(
        self,
        target: Tensor,
        search: Tensor,
        memory: Tensor,
        flags: Tensor,
        history: Tensor,
        neighbours: Tensor,
        prior: Tensor,
    ) -> tuple[Tensor, ...]:
        template = self.embed(target)
        response = self.respond(template, self.look(search), memory, flags)
        motion = self.move(history, neighbours, flags)
        spread = (torch.maximum(motion[:, 2:].exp(), prior[:, 2:3]) ** 2 + prior[:, 3:] ** 2).sqrt()
        return *find_peaks(response, prior[:, :2] + motion[:, :2], spread), motion, template

    def embed(self, target: Tensor) -> Tensor:
        return self.look(target).flatten(1)

    def look(self, patch: Tensor) -> Tensor:
        cells: Tensor = self.excite(self.siamese(planes(patch)))
        return cells

    def respond(self, template: Tensor, cells: Tensor, memory: Tensor, flags: Tensor) -> Tensor:
        """(n, 3, g, g), g = s/2 - 7, cells 2 px apart: the log odds that the object is here, and its offset in px."""
        fresh, remembered = flags[:, 0:1], flags[:, 1:2]
        latest = fresh * template + (1 - fresh) * memory
        lasting = remembered * memory + (1 - remembered) * template
        shift, gate, bias = self.condition(torch.cat([latest, lasting, flags], 1)).chunk(3, 1)
        usual, gain, bias = (each[:, :, None, None] for each in ((latest + lasting) / 2 + shift, 1 + gate, bias))
        difference = cells - usual
        joined = self.unlike(difference.abs()) + self.gated(difference * gain) + bias
        response: Tensor = self.match(self.excite_joined(joined))
        return response

    def move(self, history: Tensor, neighbours: Tensor, flags: Tensor) -> Tensor:
        """Without either part, the last step is expected again."""
        last, state, features = history[:, -1, :2], None, []
        if self.parts.lstm:
            for step in (history / 4).unbind(1):
                own, _ = state = self.lstm(step, state)
            features.append(own)
        if self.parts.gcnn:
            edges = torch.cat([neighbours, neighbours[:, :, 2:4] - last[:, None]], 2)
            features.append((self.graph(edges) * neighbours[:, :, 4:5]).mean(1))
        change = self.predict(torch.cat([*features, flags], 1))
        return torch.cat([last + change[:, :2], change[:, 2:]], 1)
