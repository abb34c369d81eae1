/* Every kernel, in plain C that the compiler vectorises. Included once per instruction set. */

#include "linear.h"
#include "random.h"

static const Kernels table = {
    .uniforms = uniforms,
    .exponentials = exponentials,
    .normals = normals,
    .gamma_trials = gamma_trials,
    .dot = dot,
};
