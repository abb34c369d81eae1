"""What is known of each arm before it is played."""

import numpy as np

from libc.math cimport sqrt

from fastbandit_core.base.saved_data cimport SavedData
from fastbandit_core.contextual.features cimport EVERY_ARM, Features
from fastbandit_core.contextual.history cimport standard_score
from fastbandit_core.contextual.tokens cimport NUMBER, WHOLE, Token, Tokens, combine

cdef double LENGTH = 0.9  # This is the length of an arm's features, beside 1 for its identity.
cdef dict TYPES = {
    "serials": np.int64, "starts": np.int64, "names": np.uint64, "values": float,
    "number_names": np.uint64, "centres": float, "scales": float,
}


cdef dict with_scales(dict scales, list added):
    """Return the centre and scale of each number. They are fixed once two arms have differed.

    Until then every score is 0, and so the centre stays where it is.
    """
    cdef Tokens tokens
    cdef dict seen = {}
    cdef Py_ssize_t i
    for tokens in added:
        for i in range(tokens.n):
            if tokens.at[i].kind >= NUMBER:
                seen.setdefault(tokens.at[i].name, []).append(tokens.at[i].value)
    for name, values in seen.items():
        if name not in scales or scales[name][1] == 0:
            centre = scales[name][0] if name in scales else np.median(values)
            gaps = np.abs(np.subtract(values, centre))
            # For normal values, the standard deviation is 1.48 times the median gap.
            scales[name] = centre, 1.48 * np.median(gaps[gaps > 0]) if gaps.any() else 0.0
    return scales


cdef int read_arm(Features features, Tokens tokens, dict scales) except -1:
    cdef Py_ssize_t i, end, first, start = 0
    cdef const Token *token
    cdef double z
    features.clear(tokens)
    while start < tokens.n:
        end, first = tokens.end_of_run(start), features.n
        for i in range(start, end):
            token = &tokens.at[i]
            if token.kind < NUMBER:
                features.add(token.name, 0.5 if token.kind == WHOLE else 1)
                continue
            centre, scale = scales[token.name]
            z = standard_score(token.value, centre, scale)
            if token.kind == NUMBER:
                features.add_number(token.name, z, False)
            else:
                features.add(token.name, z)
        features.limit_run(first, tokens.at[start].kind, end - start)
        start = end
    for i in range(features.n):
        # A context's feature may have the same name, and must not cancel this one.
        features.at[i].name = combine(features.at[i].name, EVERY_ARM)
    features.scale(0, LENGTH / sqrt(max(tokens.count_keys(), 1)))
    return 0


cdef class ArmFeatures(Stateful):
    def __cinit__(self):
        self.keep_count("issued", &self.n_issued)
        self.fill({name: np.zeros(int(name == "starts"), kind) for name, kind in TYPES.items()})

    cdef fill(self, dict state):
        self.state = state = {name: np.array(state[name], kind) for name, kind in TYPES.items()}
        self.serials, self.starts, self.values = state["serials"], state["starts"], state["values"]
        self.distinct, self.columns = np.unique(state["names"], return_inverse=True)
        cdef uint64_t[::1] identities = np.empty(self.serials.shape[0], np.uint64)
        cdef Py_ssize_t arm
        for arm in range(identities.shape[0]):
            identities[arm] = combine(EVERY_ARM, self.serials[arm])
        self.identities = identities

    cdef ArmFeatures rearranged(self, sources, list added):
        old, kept = self.state, sources[sources >= 0]
        scales = zip(old["centres"].tolist(), old["scales"].tolist())
        scales = with_scales(dict(zip(old["number_names"].tolist(), scales)), added)
        cdef Features features = Features()
        cdef list names = [], values = [], lengths = []
        cdef Py_ssize_t i
        for tokens in added:
            read_arm(features, tokens, scales)
            lengths.append(features.n)
            for i in range(features.n):
                names.append(features.at[i].name)
                values.append(features.at[i].value)
        old_lengths = np.diff(old["starts"])
        stays = np.repeat(np.isin(np.arange(len(old_lengths)), kept), old_lengths)
        cdef ArmFeatures out = ArmFeatures()
        out.n_issued = self.n_issued + len(added)
        out.fill({
            "serials": np.r_[old["serials"][kept], self.n_issued:out.n_issued],
            "starts": np.r_[0, old_lengths[kept], lengths].cumsum(),
            "names": np.concatenate([old["names"][stays], np.array(names, np.uint64)]),
            "values": np.r_[old["values"][stays], values],
            "number_names": list(scales),
            "centres": [centre for centre, _ in scales.values()],
            "scales": [scale for _, scale in scales.values()],
        })
        return out

    cdef export_data(self, SavedData saved):
        Stateful.export_data(self, saved)
        for name, array in self.state.items():
            saved.put(name, array)

    cdef import_data(self, SavedData saved):
        Stateful.import_data(self, saved)
        self.require_range("issued", 0, 2.0**61)
        n_arms, names = self.serials.shape[0], saved.get("names", (-1,), np.uint64)
        n_numbers = len(saved.get("number_names", (-1,), np.uint64))
        lengths = [n_arms, n_arms + 1, len(names), len(names), n_numbers, n_numbers, n_numbers]
        state = {name: saved.get(name, (n,), TYPES[name]) for name, n in zip(TYPES, lengths)}
        starts = state["starts"]
        self.require("starts", starts[0] == 0 and starts[n_arms] == len(names))
        self.require("starts", (starts[:n_arms] <= starts[1:]).all())
        for name in ("values", "centres", "scales"):
            self.require(name, np.isfinite(state[name]).all())
        self.fill(state)
