/* Every kernel, in plain C that the compiler vectorises. Included once per instruction set. */

#include "linear.h"

static const Kernels table = {
    .dot = dot,
};
