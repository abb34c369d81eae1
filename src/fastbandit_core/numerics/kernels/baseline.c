#include <math.h>
#include <string.h>

#include "fastbandit_kernels.h"

#define LANES 2 /* doubles in a register */
#include "body.h"

const Kernels *baseline_kernels(void) { return &table; }
