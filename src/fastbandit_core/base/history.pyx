"""The record that keeps a merge from counting a reward twice."""

from hashlib import blake2b

import numpy as np

from fastbandit_core.base.saved_data cimport SavedData

from fastbandit_core.base import checks

# The first names show what any copy has in common with its original, however long ago they parted.
cdef Py_ssize_t N_FIRST = 16, CAPACITY = 256


cdef int64_t digest(arrays) except? -1:
    hashed = blake2b(digest_size=8)
    for array in arrays:
        hashed.update(array if type(array) is bytearray else np.asarray(array).tobytes())
    return int.from_bytes(hashed.digest(), "little", signed=True)


cdef class History(Stateful):
    def __cinit__(self):
        self.segments, self.tokens = self.keep_derived("segments", CAPACITY, np.int64), {}
        self.keep_count("length", &self.length)
        self.keep_count("fingerprint", &self.fingerprint)

    cdef export_data(self, SavedData saved):
        Stateful.export_data(self, saved)
        saved.put("segments", self.array("segments")[:min(self.length, CAPACITY)])

    cdef import_data(self, SavedData saved):
        Stateful.import_data(self, saved)
        names = saved.get("segments", (-1,), np.int64)
        self.require("length", len(names) == min(self.length, CAPACITY) and self.length < 2**62)
        self.array("segments")[:len(names)] = names

    cdef list names(self):
        return self.array("segments")[:min(self.length, CAPACITY)].tolist()

    cdef extend(self, list names):
        kept = self.names() + names
        del kept[N_FIRST:max(N_FIRST + len(kept) - CAPACITY, 0)]
        self.array("segments")[:len(kept)] = kept
        self.length += len(names)
        self.tokens = {name: self.tokens[name] for name in self.tokens.keys() & kept}

    cdef list missing_from(self, History other):
        # Where one history continues the other, a segment has the same position in both.
        cdef int64_t own_gap = max(self.length - CAPACITY, 0), gap = max(other.length - CAPACITY, 0)
        held = set(other.names())
        return [
            name
            for i, name in enumerate(self.names())
            if not (name & 1 or name in held or N_FIRST <= i < N_FIRST + gap - own_gap)
        ]


cdef end_segment(Stateful agent):
    cdef History history = agent.parts.get("history")
    learned = None if history is None else agent._learned()
    if learned is None:
        return
    cdef int64_t fingerprint = digest(learned[0])
    if history.length > 0 and fingerprint == history.fingerprint:
        return
    name = digest([fingerprint, history.fingerprint, agent.array("rng"), *learned[1]]) & ~1
    history.tokens[name], history.fingerprint = {object()}, fingerprint
    history.extend([name])


cdef start_history(Stateful agent):
    end_segment(agent)
    if "history" in agent.parts:
        (<History> agent.parts["history"]).tokens = {}  # All loads hold the same rewards.


cdef record_copy(Stateful agent, Stateful clone):
    # Other threads may have updated the agent meanwhile, so it is the clone that shows what they
    # have in common.
    cdef History history = agent.parts.get("history"), copied = clone.parts.get("history")
    end_segment(clone)
    if copied is not None and copied.tokens:
        history.tokens |= copied.tokens
        history.fingerprint = copied.fingerprint
        history.extend(list(copied.tokens))
        copied.tokens = {}


cdef int64_t removal_of(label) except? -1:
    return digest([str(label)]) | 1


cdef record_removals(Stateful agent, sources):
    cdef History history = agent.parts["history"]
    if history.length == 0:  # No copy has any of its rewards.
        return
    counts, sources = agent.counts, np.asarray(sources)
    counts[sources[sources >= 0]] = 0
    if len(removed := counts.nonzero()[0]):
        labels = agent.arms
        history.extend([removal_of(labels[arm]) for arm in removed])


cdef refuse_restarted_arms(other, since, History now, History then):
    """An arm that was removed and added again has lost the rewards that `since` would cancel."""
    removals = {name for name in now.names()[::-1][:max(now.length - then.length, 0)] if name & 1}
    if not removals:
        return
    present = set(other.arms)
    for label, count in zip(since.arms, since.counts):
        if count > 0 and label in present and removal_of(label) in removals:
            raise ValueError(
                f"the other agent has removed arm {checks.show(label)} and added it again, so "
                "since is not an earlier state of it: merge before removing an arm"
            )


cdef History history_of(agent):
    with agent._lock:
        end_segment(<Stateful?> agent)
        return (<Stateful> agent).parts["history"]


cdef dict segments_since(agent, other, since):
    if other is agent:
        raise ValueError("an agent cannot be merged with itself")
    if since is agent or since is other:
        raise ValueError(
            "since must be an earlier state of the other agent, not one of the two agents: "
            "pass a copy that was taken when the other agent started"
        )
    cdef History now = history_of(other), then = History() if since is None else history_of(since)
    # Agents from files that have no history, or that were taught the same rows separately, have no
    # segment in common. Then nothing can be told about `since`.
    if then.missing_from(now) and not set(then.names()).isdisjoint(now.names()):
        raise ValueError(
            "since must be an earlier state of the other agent, but it has rewards that the other "
            "never had: pass a copy that was taken when the other agent started"
        )
    if since is not None:
        refuse_restarted_arms(other, since, now, then)
    return {name: now.tokens.get(name) for name in now.missing_from(then)}


cdef refuse_repeats(Stateful agent, dict segments):
    cdef History history = history_of(agent)
    for name in segments.keys() & history.names():
        own, theirs = history.tokens.get(name), segments[name]
        if not (own and theirs and own.isdisjoint(theirs)):
            raise ValueError(
                "this agent already has some of the other's rewards, which would count twice: as "
                "since=, pass a copy of the other as it was when it was last merged, or else when "
                "it was copied from this one"
            )


cdef record_merge(Stateful agent, dict segments):
    cdef History history = agent.parts["history"]
    held = set(history.names())
    for name, tokens in segments.items():
        history.tokens[name] = tokens | history.tokens[name] if name in held else tokens
    history.extend(list(segments))
    if (learned := agent._learned()) is not None:
        history.fingerprint = digest(learned[0])
