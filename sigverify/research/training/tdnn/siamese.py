"""The network in PyTorch, trained on the very costs that the verifier uses."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from sigverify.ink.signature import Floats
from sigverify.kernels.alignment import Bank
from sigverify.kernels.features import CHANNELS
from sigverify.kernels.jit import Indices, Singles, kernel
from sigverify.research.training.tdnn.episodes import GENUINE, REFERENCES, SIZE
from sigverify.storage import Arrays
from sigverify.verifiers.tdnn.costs import gaps_between, nearest_points
from sigverify.verifiers.tdnn.encoder import (
    MAX_LOG_WEIGHT,
    PLAIN_CHANNELS,
    PLAIN_WEIGHT,
    STRIDE,
    reach,
)

OUTPUTS = (48, 48, 48, 31)
WIDTHS = (5, 3, 3, 3)
SPREAD_WEIGHT = 0.5
_SHARPNESS = 16.0
_SINGLE_SHARE = 0.3
_WARM_UP = 20
_BLOCK = 256


def initial(rng: Generator) -> Arrays:
    arrays = {}
    for n, (inputs, outputs) in enumerate(pairwise((CHANNELS, *OUTPUTS))):
        weight = rng.normal(0, (2 / inputs / WIDTHS[n]) ** 0.5, (outputs, inputs, WIDTHS[n]))
        arrays[f"{n}.weight"] = weight.astype(np.float32) * (0.3 if n == len(WIDTHS) - 1 else 1)
        arrays[f"{n}.bias"] = np.zeros(outputs, np.float32)
    arrays[f"{len(WIDTHS) - 1}.weight"][-1] = 0  # At first, all frames weigh the same.
    return arrays


class Batch(NamedTuple):
    """Many signatures' frames in one run, with gaps between them whose weights are 0."""

    frames: Tensor
    weights: Tensor
    starts: Indices
    lengths: Indices


class Siamese(nn.Module):
    """Gives the frames and weights that `Encoder` gives."""

    def __init__(self, arrays: Arrays) -> None:
        super().__init__()
        shapes = [arrays[f"{n}.weight"].shape for n in range(len(arrays) // 2)]
        self.layers = nn.ModuleList(
            nn.Conv1d(inputs, outputs, width, 1 if n else STRIDE)
            for n, (outputs, inputs, width) in enumerate(shapes)
        )
        self.layers.load_state_dict({name: torch.tensor(a) for name, a in arrays.items()})
        self._reach = reach([width for _, _, width in shapes])

    def arrays(self) -> Arrays:
        return {name: tensor.numpy().copy() for name, tensor in self.layers.state_dict().items()}

    def forward(self, signatures: Sequence[Singles]) -> Batch:
        lengths = np.array([(len(inputs) - 1) // STRIDE + 1 for inputs in signatures])
        rooms = lengths + self._reach // STRIDE + 1
        starts = np.cumsum(rooms) - rooms
        # Whole blocks, since PyTorch prepares its convolution anew for each length that it sees.
        steps = -(-rooms.sum() // _BLOCK) * _BLOCK * STRIDE
        joined = np.zeros((steps + 2 * self._reach, CHANNELS), np.float32)
        for inputs, start in zip(signatures, starts * STRIDE + self._reach, strict=True):
            joined[start : start + len(inputs)] = inputs
        # As an image one row high with its channels last, which PyTorch convolves fastest.
        x = torch.from_numpy(joined)[None, None].permute(0, 3, 1, 2)
        for n, layer in enumerate(self.layers):
            weight, bias = layer.parameters()
            x = nn.functional.conv2d(
                x.relu_() if n else x, weight[:, :, None], bias, 1 if n else STRIDE
            )
        outputs = x[0, :, 0].T
        plain = joined[self._reach :: STRIDE, :PLAIN_CHANNELS][: len(outputs)] * PLAIN_WEIGHT
        learned = outputs[:, :-1] * (outputs[:, :-1].square().sum(1, keepdim=True) + 1e-12).rsqrt()
        inside = np.arange(len(outputs)) < (starts + lengths)[_owners(starts, len(outputs))]
        weights = outputs[:, -1].clamp(-MAX_LOG_WEIGHT, MAX_LOG_WEIGHT).exp()
        frames = torch.cat([learned, torch.from_numpy(plain)], 1)
        return Batch(frames, weights * torch.from_numpy(inside), starts, lengths)


def fit(
    arrays: Arrays,
    batch: Callable[[], list[Singles]],
    steps: int,
    rate: float,
    advance: Callable[[], object],
) -> Arrays:
    """Trains on batches of whole episodes."""
    network = Siamese(arrays)
    optimiser = torch.optim.AdamW(
        network.parameters(), rate, (0.9, 0.98), weight_decay=0.05, fused=True
    )
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * min((step + 1) / _WARM_UP, 1 - step / steps)
        several, single = episode_distances(network(batch()))
        optimiser.zero_grad()
        torch.autograd.backward(_ranking_loss(several) + _SINGLE_SHARE * _ranking_loss(single))
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        advance()
    return network.arrays()


def episode_distances(batch: Batch) -> tuple[Tensor, Tensor]:
    """Episodes x attempts: the log distance to the references less a share of their spread, and
    that to the first reference alone.

    Where the verifier takes a geometric mean over frames, this takes the plain one. That makes the
    network mend the frames that match worst, and carries better to people.
    """
    costs: Tensor = FrameCosts.apply(batch.frames, batch.starts, batch.lengths)  # type: ignore[no-untyped-call]
    owners = torch.from_numpy(_owners(batch.starts, len(costs)))

    def totals(each_frame: Tensor) -> Tensor:
        sums = torch.zeros(len(batch.starts)).index_add(0, owners, batch.weights * each_frame)
        return sums.view(-1, SIZE).log()

    others = (owners % SIZE)[:, None] != torch.arange(REFERENCES)
    closeness = (others / costs.square()).sum(1) / others.sum(1)
    whole = totals(torch.ones(1))
    several, single = (totals(x) - whole for x in (closeness.rsqrt().sqrt(), costs[:, 0].sqrt()))
    spreads = several[:, :REFERENCES].mean(1, keepdim=True)
    return several[:, REFERENCES:] - SPREAD_WEIGHT * spreads, single[:, REFERENCES:]


def _owners(starts: Indices, frames: int) -> Indices:
    """The signature that each frame belongs to, or follows."""
    return np.repeat(np.arange(len(starts)), np.diff(starts, append=frames))


def _ranking_loss(distances: Tensor) -> Tensor:
    """Every genuine against every forgery, across writers too: a till has one threshold."""
    gaps = distances[:, :GENUINE].reshape(-1, 1) - distances[:, GENUINE:].reshape(1, -1)
    return nn.functional.softplus(_SHARPNESS * gaps + 1).mean()


class FrameCosts(torch.autograd.Function):
    """Each frame's cost against each reference of its episode, with the alignment fixed."""

    @staticmethod
    def forward(context: Any, frames: Tensor, starts: Indices, lengths: Indices) -> Tensor:
        values = context.frames = frames.detach().numpy()
        spans = [slice(start, start + n) for start, n in zip(starts, lengths, strict=True)]
        costs = np.ones((len(values), REFERENCES), np.float32)
        context.rows = np.zeros(costs.shape)
        for first in range(0, len(spans), SIZE):
            bank = Bank([values[span] for span in spans[first : first + REFERENCES]], 0.0, True)
            gaps = gaps_between(bank.frames)
            shifts = starts[first : first + REFERENCES] - (bank.lengths.cumsum() - bank.lengths)
            for span in spans[first : first + SIZE]:
                steps = bank.paths(values[span])
                found, rows = nearest_points(values[span], bank.frames, bank.lengths, steps, gaps)
                costs[span], context.rows[span] = found.T, rows.T + shifts
        return torch.from_numpy(costs)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        pulls = _pulls(context.frames, context.rows, gradients[0].contiguous().numpy())
        return torch.from_numpy(pulls), None, None


@kernel
def _pulls(frames: Singles, rows: Floats, gradients: Singles) -> Singles:
    """The gradient for each frame, from those for its costs against the points at `rows`."""
    channels = frames.shape[1]
    pulls, pull = np.zeros_like(frames), np.empty(channels, np.float32)
    for i in range(len(frames)):
        for reference in range(rows.shape[1]):
            before, scale = int(rows[i, reference]), np.float32(2) * gradients[i, reference]
            along = np.float32(rows[i, reference] - before)
            for c in range(channels):
                point = frames[before, c] + along * (frames[before + 1, c] - frames[before, c])
                pull[c] = scale * (frames[i, c] - point)
            for row, share in (
                (i, np.float32(1)),
                (before, along - np.float32(1)),
                (before + 1, -along),
            ):
                for c in range(channels):
                    pulls[row, c] += share * pull[c]
    return pulls
