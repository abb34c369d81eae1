"""A tuner, whose state held its trials by the row in version 1 and by the column in version 2."""

from collections.abc import Mapping
from typing import Any

import numpy as np


class Unfrozen:
    """A SciPy distribution as its name and arguments, which is how pickles held a range."""

    name: str
    args: tuple[Any, ...]
    kwds: dict[str, Any]

    def freeze(self) -> Any:
        from scipy import stats

        return getattr(stats, self.name)(*self.args, **self.kwds)


def upgrade_tuner(saved: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    space = {k: x.freeze() if isinstance(x, Unfrozen) else x for k, x in saved["space"].items()}
    trials = _columns(saved["trials"]) if saved["format"] == 1 else saved["trials"]
    data = {
        "key": np.array(saved["key"], np.uint64),
        "proposal_key": np.array(saved["key"], np.uint64),
        "points": saved["points"],
        "waiting": np.empty((0, 2), np.int64),
        "reissued": np.empty(0, np.int64),
        "values": np.array(trials["values"], float),
        "errors": {number: x for number, x in enumerate(trials["errors"]) if x is not None},
        **{f"params.{name}": np.array(x, float) for name, x in trials["exact"].items()},
    }
    if "max_resource" in saved["settings"]:
        data["resources"] = np.array(trials["resources"], np.int64)
        tags = [tag or (-1,) * 4 for tag in trials["tags"]]
        data["brackets"] = np.array(tags, np.int64).reshape(-1, 4)
    if memory := saved["memory"]:
        data |= {
            "model.log_scales": memory["scales"],
            "model.n_fitted": np.array(memory["fitted"]),
            "model.noisy": np.array(memory["noisy"]),
            "model.queue": np.reshape(memory.get("queue", []), (-1, len(space))),
        }
    return {"space": space, **saved["settings"]}, data


def _columns(rows: list[Any]) -> dict[str, Any]:
    exact, resources, tags, values, errors = zip(*rows, strict=True) if rows else [()] * 5
    return {
        "exact": {name: [row[name] for row in exact] for name in (exact[0] if rows else ())},
        "resources": resources,
        "tags": tags,
        "values": [np.nan if value is None else value for value in values],
        "errors": errors,
    }
