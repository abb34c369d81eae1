"""Lets compiled agents be passed to `@njit` functions. Numba imports it by an entry point.

There they have `select`, `update`, `done`, `recommend` and `n_arms`, which call the C interface.

>>> import numba
>>> import fastbandit as fb
>>> @numba.njit
... def play(agent):
...     for _ in range(1000):
...         arm = agent.select()
...         agent.update(arm, arm == 1)
>>> agent = fb.ThompsonSampling(2, seed=0)
>>> play(agent)
>>> int(agent.counts.argmax())
1
"""

# Numba compiles the inner functions from their bytecode, and matches their signatures exactly.
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

import numpy as np

from fastbandit.extras import require
from fastbandit_core import embedding
from fastbandit_core.agent import Agent

require("numba", "numba")
from numba import extending, types  # noqa: E402
from numba.core import cgutils  # noqa: E402

MESSAGES = embedding.MESSAGES
WRONG_KIND = -2  # This is FASTBANDIT_WRONG_KIND in fastbandit.h.
INDEX, REAL, ROWS = types.intp, types.float64, types.voidptr
# These follow fastbandit.h: each function's index in the table, its result and its other arguments.
CALLS = {
    "n_arms": (3, INDEX),
    "select": (5, INDEX),
    "update": (6, types.intc, INDEX, REAL),
    "done": (7, types.intc),
    "recommend": (8, INDEX),
    "select_features": (9, INDEX, ROWS, INDEX, INDEX),
    "update_features": (10, types.intc, INDEX, ROWS, INDEX, REAL),
}


def init() -> None:
    """Numba calls this before it first compiles. Importing the module has registered the types."""


class AgentType(types.Type):
    def __init__(self) -> None:
        super().__init__("fastbandit.Agent")


@extending.typeof_impl.register(Agent)
def _typeof(agent, context):
    return AgentType()


@extending.register_model(AgentType)
class _Model(extending.models.StructModel):
    """The table's address travels with the agent, so that compiled code can be cached."""

    def __init__(self, manager, kind):
        owner = types.MemInfoPointer(types.voidptr)
        super().__init__(manager, kind, [("owner", owner), ("handle", ROWS), ("table", ROWS)])


def _table_for(agent: Agent) -> int:
    address = embedding.address_for(agent)
    if isinstance(agent._settings.get("arms"), tuple):
        raise TypeError("compiled code works with positions: give this agent a count of arms")
    return address


@extending.unbox(AgentType)
def _unbox(kind, agent, c):
    value = cgutils.create_struct_proxy(kind)(c.context, c.builder)
    function = c.pyapi.unserialize(c.pyapi.serialize_object(_table_for))
    address = c.pyapi.call_function_objargs(function, [agent])
    c.pyapi.decref(function)
    failed = cgutils.is_null(c.builder, address)
    with c.builder.if_then(c.builder.not_(failed)):
        value.table = c.pyapi.long_as_voidptr(address)
        c.pyapi.decref(address)
        value.handle = agent
        value.owner = c.pyapi.nrt_meminfo_new_from_pyobject(
            cgutils.get_null_value(agent.type), agent
        )
    return extending.NativeValue(value._getvalue(), is_error=failed)


@extending.box(AgentType)
def _box(kind, native, c):
    agent = cgutils.create_struct_proxy(kind)(c.context, c.builder, native).handle
    c.pyapi.incref(agent)
    c.context.nrt.decref(c.builder, kind, native)
    return agent


def _caller(place, result, *parameters):
    """Make an intrinsic that calls one function of the table, given the agent and a tuple."""

    @extending.intrinsic
    def call(typing, kind, arguments):
        def generate(context, builder, signature, values):
            agent = cgutils.create_struct_proxy(kind)(context, builder, values[0])
            given = zip(
                cgutils.unpack_tuple(builder, values[1]), arguments, parameters, strict=True
            )
            cast = [context.cast(builder, *triple) for triple in given]
            shape = cgutils.ir.FunctionType(
                context.get_value_type(result), [value.type for value in [agent.handle, *cast]]
            )
            table = builder.bitcast(agent.table, shape.as_pointer().as_pointer())
            function = builder.load(cgutils.gep(builder, table, place))
            return builder.call(function, [agent.handle, *cast])

        return result(kind, arguments), generate

    return call


_n_arms, _select, _update, _done, _recommend, _select_features, _update_features = (
    _caller(*call) for call in CALLS.values()
)


@extending.register_jitable
def _fail(code):
    raise ValueError(MESSAGES[-code])


@extending.register_jitable(inline="always")
def _checked(result):
    if result < 0:
        _fail(result)
    return result


@extending.register_jitable(inline="always")
def _clean(features):
    array = np.asarray(features, np.float64)
    if not 1 <= array.ndim <= 2:
        raise ValueError("the features must be a row, or a table of rows")
    return np.ascontiguousarray(array)


@extending.register_jitable(_nrt=True)
def _select_among(agent, rows):
    dim = rows.shape[-1]
    return _select_features(agent, (rows.ctypes.data, rows.size // max(dim, 1), dim))


@extending.register_jitable(_nrt=True)
def _update_with(agent, arm, row, reward):
    dim = row.size if row.size == row.shape[-1] else 0  # The C interface refuses a width of 0.
    return _update_features(agent, (arm, row.ctypes.data, dim, reward))


@extending.register_jitable(_nrt=True)
def _update_arm(agent, arm, row, reward):
    """The C interface would ignore the arm of an agent that has none."""
    return _update_with(agent, arm, row, reward) if _n_arms(agent, ()) else WRONG_KIND


def _missing(argument):
    return argument is None or isinstance(argument, types.Omitted | types.NoneType)


@extending.overload_method(AgentType, "select", inline="always")
def _overload_select(agent, features=None):
    if _missing(features):
        return lambda agent, features=None: _checked(_select(agent, ()))
    return lambda agent, features=None: _checked(_select_among(agent, _clean(features)))


@extending.overload_method(AgentType, "update", inline="always")
def _overload_update(agent, first, second, third=None):
    def plain(agent, first, second, third=None):
        _checked(_update(agent, (first, second)))

    def linear(agent, first, second, third=None):
        _checked(_update_with(agent, -1, _clean(first), second))

    def per_arm(agent, first, second, third=None):
        _checked(_update_arm(agent, first, _clean(second), third))

    if isinstance(first, types.Integer):
        return plain if _missing(third) else per_arm
    return linear if _missing(third) and not isinstance(first, types.Number) else None


@extending.overload_method(AgentType, "recommend")
def _overload_recommend(agent):
    return lambda agent: _checked(_recommend(agent, ()))


@extending.overload_attribute(AgentType, "done", inline="always")
def _overload_done(agent):
    return lambda agent: _done(agent, ()) == 1


@extending.overload_attribute(AgentType, "n_arms")
def _overload_n_arms(agent):
    return lambda agent: _n_arms(agent, ())
