"""What the neural agents share: settings, seeding, the training step, locking and saved state."""

from __future__ import annotations

import copy
import threading
import warnings
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fastbandit.neural.caller import inference
from fastbandit.neural.optimiser import Adam
from fastbandit.neural.replay import Columns, Replay
from fastbandit_core.base import checks
from fastbandit_core.base.forks import call_after_fork, delaying_forks, lock_for_child
from fastbandit_core.base.saving import make_state, read_state
from fastbandit_core.runners.adapters import first_run_seed

if TYPE_CHECKING:
    from fastbandit._typing import Seed

Check = Callable[[str, Any], Any]
# This bounds numbers that reach a network unscaled, so that squared float32 gradients stay finite.
LARGEST_RAW = 1e6
MAX_LAYERS = 1000

any_count: Check = partial(checks.count, low=0)
magnitude: Check = partial(checks.real, low=0, high=LARGEST_RAW)
fraction: Check = partial(checks.real, low=0, high=1)
modest_count: Check = partial(checks.count, high=10**6)


def _widths(name: str, value: Any) -> tuple[int, ...]:
    if isinstance(value, str) or not np.iterable(value):
        raise TypeError(f"{name} must be a sequence of layer widths, got {checks.show(value)}")
    widths = tuple(islice(value, MAX_LAYERS + 1))
    checks.count("the number of layers", len(widths), 0, MAX_LAYERS)
    return tuple(checks.count(f"a width in {name}", width) for width in widths)


def _device(name: str, value: Any) -> str:
    if not isinstance(value, str | torch.device):
        raise TypeError(f"{name} must be a name such as 'cuda', got {checks.show(value)}")
    try:
        torch.zeros(1, device=value).cpu()
    except (AssertionError, ImportError, RuntimeError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"{name} {checks.show(str(value))} cannot be used: {reason}") from None
    return str(value)


def _check_array(name: str, saved: Any, shape: tuple[int, ...], kind: np.dtype[Any]) -> None:
    if not (isinstance(saved, np.ndarray) and saved.shape == shape and saved.dtype == kind):
        raise ValueError(f"the saved state does not fit: {name} has the wrong shape or type")
    if not np.isfinite(saved).all():
        raise ValueError(f"the saved state does not fit: {name} is not finite")


def _words(rng: np.random.Generator) -> NDArray[np.uint64]:
    """Return a PCG64's state and increment, each as two words, and then its buffered half word."""
    own = rng.bit_generator.state
    words = [*divmod(own["state"]["state"], 2**64), *divmod(own["state"]["inc"], 2**64)]
    return np.array([*words, own["has_uint32"], own["uinteger"]], np.uint64)


def _generator_state(words: NDArray[np.uint64]) -> dict[str, Any]:
    _check_array("rng", words, (6,), np.dtype(np.uint64))
    state_high, state_low, step_high, step_low, has_half, half = words.tolist()
    # With an even increment the stream can stick, and rejection sampling would never end.
    if step_low % 2 == 0 or has_half > 1 or half >= 2**32:
        raise ValueError("the saved state does not fit: its random stream is impossible")
    state = {"state": state_high << 64 | state_low, "inc": step_high << 64 | step_low}
    return {"bit_generator": "PCG64", "state": state, "has_uint32": has_half, "uinteger": half}


class Learner:
    """A network, its optimiser and its replay buffer.

    A subclass lists its settings in `_CHECKS`, allocates in `_build`, draws its random start in
    `_redraw`, and names all the other state that it has in `_arrays`.
    """

    _CHECKS: ClassVar[dict[str, Check]] = {
        "hidden": _widths,
        "learning_rate": partial(checks.real, low=0, high=1, ends="(]"),
        "batch_size": modest_count,
        "capacity": checks.count,
        "warm_up": any_count,
        "weight_decay": magnitude,
        "device": _device,
    }
    _optimiser: Adam
    _replay: Replay

    def __init__(self, seed: Seed, **settings: Any) -> None:
        if "_lock" in vars(self):
            raise RuntimeError(f"a {type(self).__name__} is set up only once; see reset()")
        users = set(vars(self))
        self._settings = {name: self._CHECKS[name](name, x) for name, x in settings.items()}
        self._device = torch.device(self._settings["device"])
        self._inference = partial(inference, self._device.type)
        self._steps = 0  # This counts the optimiser's steps.
        with torch.inference_mode(False):
            self._build()
        self._lock = threading.RLock()  # PyTorch releases the GIL, so the GIL protects nothing.
        self._start_run(first_run_seed(seed))
        self._is_seeded = seed is not None
        self._ours = set(vars(self)) - users | {"_ours"}
        call_after_fork(Learner._recover_from_fork, self)

    @cached_property
    def _lock(self) -> Any:
        """Every call takes the lock first, so this runs only if __init__ has not."""
        raise RuntimeError(f"this {type(self).__name__} was not set up: call super().__init__()")

    def _build(self) -> None:
        raise NotImplementedError

    def _redraw(self) -> None:
        raise NotImplementedError

    def _differentiate(self, batch: list[Tensor]) -> None:
        """Leave the gradient of the loss on a batch with the optimiser."""
        raise NotImplementedError

    def _arrays(self) -> dict[str, Tensor | NDArray[Any]]:
        optimiser = self._optimiser
        return {
            "weights": optimiser.weights,
            "first_moment": optimiser.first_moment,
            "second_moment": optimiser.second_moment,
        }

    def _start_run(self, seed: int) -> None:
        """Move to a new stream, and with no data yet, to a new random start. Studies call this."""
        with self._lock, delaying_forks:
            self._rng, self._is_seeded = np.random.default_rng(seed), True
            if self._replay.count == 0:
                self._redraw()

    def _renew_stream(self) -> None:
        if not self._is_seeded:
            self._rng = np.random.default_rng()

    def _recover_from_fork(self) -> None:
        self._lock = lock_for_child(self._lock)
        self._rng = copy.deepcopy(self._rng)  # A generator has a lock too, which may be held.
        self._renew_stream()

    def _tensor(self, values: NDArray[Any]) -> Tensor:
        """Return a tensor on the device, with reals as float32. It may share the array's memory."""
        tensor = torch.from_numpy(values.astype(np.float32) if values.dtype == float else values)
        return tensor if self._device.type == "cpu" else tensor.to(self._device)

    def _batch(self, records: Columns) -> list[Tensor]:
        return [self._tensor(column) for column in records.values()]

    def _train(self) -> None:
        size = self._settings["batch_size"]
        # The count has a floor, or the penalty would flatten the network before data came.
        decay = self._settings["weight_decay"] / max(len(self._replay), size)
        with torch.inference_mode(False):  # Autograd may need these, whatever the caller has set.
            batch = self._batch(self._replay.sample(self._rng, size))
        with self._inference():
            self._differentiate(batch)
            self._optimiser.step(self._steps, decay)
        self._steps += 1

    @property
    def count(self) -> int:
        """How many updates it has had."""
        with self._lock:
            return self._replay.count

    def reseed(self, seed: Seed = None) -> None:
        """Move to another random stream, keeping all data. With None, the agent is unseeded."""
        with self._lock:
            run_seed = first_run_seed(seed)
            with delaying_forks:
                self._start_run(run_seed)
                self._is_seeded = seed is not None

    def reset(self, seed: Seed = None) -> None:
        """Forget all data, and start as a new agent with this seed does."""
        with self._lock:
            fresh = type(self).__new__(type(self))
            Learner.__init__(fresh, seed, **self._settings)
            self._take_state(fresh)

    def to(self, device: torch.device | str) -> Self:
        """Move the agent to another device, and return it."""
        with self._lock:
            saved, moved = self.__getstate__(), type(self).__new__(type(self))
            saved["settings"]["device"] = _device("device", device)
            moved.__setstate__(saved)
            moved._rng = self._rng
            self._take_state(moved)
        return self

    def _take_state(self, other: Self) -> None:
        vars(self).update(vars(other), _lock=self._lock)

    def _snapshot(self) -> dict[str, Any]:
        """Return a copy of all the data but the replay buffer."""
        arrays = {
            name: (live.detach().cpu().numpy() if isinstance(live, Tensor) else live).copy()
            for name, live in self._arrays().items()
        }
        return arrays | {"rng": _words(self._rng), "steps": np.array(self._steps)}

    def _restore(self, data: Mapping[str, Any]) -> None:
        for name, live in self._arrays().items():
            saved = data[name]
            if isinstance(live, Tensor):
                _check_array(name, saved, tuple(live.shape), np.dtype(np.float32))
                live.detach().copy_(torch.from_numpy(saved.copy()))
            else:
                _check_array(name, saved, live.shape, live.dtype)
                live[...] = saved
        self._steps = checks.count("the saved steps", data["steps"].item(), 0)
        self._rng.bit_generator.state = _generator_state(data["rng"])

    def _restore_replay(self, data: Mapping[str, Any]) -> None:
        replay, count = self._replay, checks.count("the saved count", data["count"].item(), 0)
        records = {name: data[f"replay.{name}"] for name in replay.columns}
        held = min(count, replay.capacity)
        for name, column in replay.columns.items():
            _check_array(name, records[name], (held, *column.shape[1:]), column.dtype)
        replay.adopt(count, records)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            data = self._snapshot() | {"count": np.array(self._replay.count)}
            data["seeded"] = np.array(self._is_seeded, np.int64)
            data |= {f"replay.{name}": column for name, column in self._replay.share().items()}
            attributes = {name: x for name, x in vars(self).items() if name not in self._ours}
            return make_state(self._settings, data, attributes)

    def __setstate__(self, saved: Mapping[str, Any]) -> None:
        saved = read_state(saved)
        settings = dict(saved["settings"])
        try:
            _device("the saved device", settings["device"])
        except (
            ValueError
        ) as error:  # For example, it was trained on a GPU and this machine has none.
            warnings.warn(f"{error}. The agent is on the CPU instead", stacklevel=2)
            settings["device"] = "cpu"
        Learner.__init__(self, 0, **settings)
        self._restore(saved["data"])
        self._restore_replay(saved["data"])
        self._is_seeded = bool(checks.count("seeded", saved["data"]["seeded"].item(), 0, 1))
        self._renew_stream()
        if clashes := self._ours & saved["attributes"].keys():
            raise ValueError(f"the saved state does not fit: it sets {sorted(clashes)}")
        vars(self).update(saved["attributes"])

    def __repr__(self) -> str:
        with self._lock:
            shown = [f"{name}={x!r}" for name, x in self._settings.items() if x is not None]
        return f"{type(self).__name__}({', '.join(shown)})"
