#include <math.h>
#include <string.h>

#include "fastbandit_kernels.h"

#define LANES 2 /* A register holds this many doubles. */
#include "body.h"

const Kernels *baseline_kernels(void) { return &table; }
