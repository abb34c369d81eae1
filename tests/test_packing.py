"""The packed state, against a plain NumPy reading of docs/file-format.md."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastbandit as fb
from fastbandit_core.packing import pack, unpack

EDGES = [0, 1, 255, 256, 65_535, 65_536, 2**31 - 1, 2**31, 2**32, 2**52, 2**53 + 2]
REALS = [*EDGES, -0.0, -1, 0.5, 255.5, 5e-324, 1e-300, -(2.0**52), 1e300, np.inf, np.nan]
ENTRIES = {"f8": REALS, "i8": [*EDGES, -1, -(2**63)], "u8": [*EDGES, 2**64 - 1], "u1": [0, 9]}


@st.composite
def arrays(draw):
    """One value in all but a few places, which may lie far along."""
    code = draw(st.sampled_from(sorted(ENTRIES)))
    values = st.sampled_from(ENTRIES[code])
    size = draw(st.sampled_from([0, 1, 2, 7, 64, 512, 513, 1500]))
    array = np.full(size, draw(st.just(0) | values), code)
    for _ in range(draw(st.integers(0, 3)) if array.size else 0):
        array[draw(st.integers(-1, array.size - 1))] = draw(values)
    return array


def by_hand(packed):
    start = 0
    layout = [packed[key] for key in ("names", "sizes", "types", "counts")]
    for name, size, code, count in zip(*layout, strict=True):
        stored = np.ones(count, bool)
        if code.endswith("s"):
            flags = np.frombuffer(packed["bytes"], bool, count // 8, start)
            stored[: 8 * len(flags)] = flags.repeat(8)
            start += -(-len(flags) // 8) * 8
        array = np.zeros(count, f"<{code[:2]}")
        array[stored] = np.frombuffer(packed["bytes"], array.dtype, stored.sum(), start)
        start += -(-array[stored].nbytes // 8) * 8
        yield name, (size, array)
    assert start == len(packed["bytes"])


@given(st.dictionaries(st.text(max_size=3), arrays(), max_size=4))
def test_every_bit_comes_back(named):
    packed = pack(named)
    filled = {name: np.full_like(array, 7) for name, array in named.items()}
    unpack(packed, dict(filled))
    found = dict(by_hand(packed))
    assert list(found) == list(named)
    for name, array in named.items():
        size, stored = found[name]
        whole = stored[np.arange(size).clip(max=len(stored) - 1)]
        whole = whole.astype(array.dtype, casting="safe")
        assert whole.tobytes() == filled[name].tobytes() == array.tobytes()


@pytest.mark.parametrize("dtype", [float, np.int64])
@pytest.mark.parametrize(("top", "size"), [(0, 8), (255, 1000), (256, 2000), (65_536, 4000)])
def test_counts_take_no_more_room_than_they_need(dtype, top, size):
    counts = np.zeros(1000, dtype)
    counts[-1] = top
    assert len(pack({"counts": counts})["bytes"]) == size


@pytest.mark.parametrize("used", [1, 8, 511, 512, 513, 4487, 4488, 4999])
def test_room_to_spare_takes_one_entry(used):
    table = np.full(5000, 0.5)
    table[:used] = np.arange(used)
    assert pack({"table": table})["counts"] == [used + 1]


def test_a_triangle_takes_little_more_than_half_the_room_of_a_square():
    triangle = np.triu(np.random.default_rng(0).normal(size=(200, 200)))
    packed, found = pack({"triangle": triangle}), np.ones_like(triangle)
    unpack(packed, {"triangle": found})
    assert packed["types"] == ["f8s"] and np.array_equal(found, triangle)
    assert len(packed["bytes"]) < 0.54 * triangle.nbytes


@pytest.mark.parametrize("kept", [0, 1, 12, 13, 16, 80, 143])
def test_a_sparse_array_that_is_cut_short_is_refused(kept):
    table = np.zeros(104)
    table[[0, -1]] = 0.5
    packed = pack({"table": table})
    assert len(packed["bytes"]) == 144
    with pytest.raises(ValueError, match="past its end"):
        unpack({**packed, "bytes": packed["bytes"][:kept]}, {"table": table})


@pytest.mark.parametrize(
    "target", [np.empty(4, object), np.empty(4, ">f8"), np.empty(8)[::2], [0] * 4, b"1234" * 8]
)
def test_only_a_plain_array_is_filled(target):
    with pytest.raises(ValueError, match="contiguous array of numbers"):
        unpack(pack({"counts": np.arange(4)}), {"counts": target})


def test_what_can_be_worked_out_again_is_not_saved():
    names = fb.ThompsonSampling(3).__getstate__()["state"]["names"]
    held = [name.split(".")[1] for name in names if name.startswith("posterior.")]
    assert held == ["weights", "totals", "carries", "means", "spreads"]


@pytest.mark.parametrize("room", [1, 2, 50])
def test_a_table_of_transitions_comes_back_whether_full_or_not(room):
    """Its one row is (0, 1, 1), and so ends in a run of equal entries that is not of zeros."""
    agent = fb.TabularHyperAgent(2, 1, max_transitions=room, seed=0)
    agent.update(0, 0, 1.0, 1, False)
    links = pickle.loads(pickle.dumps(agent))._arrays["links"]
    assert links.tolist() == [[0, 0, 0], [0, 1, 1]] + [[0, 0, 0]] * (room - 1)
