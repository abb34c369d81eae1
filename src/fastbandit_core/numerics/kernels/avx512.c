#include <math.h>
#include <string.h>

#include "fastbandit_kernels.h"

#ifdef FASTBANDIT_X86
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq,fma"))), apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx512f,avx512dq,fma,prefer-vector-width=512")
#endif

#define LANES 8
#include "body.h"

#ifdef __clang__
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif

const Kernels *avx512_kernels(void) {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") ? &table : NULL;
}
#else
const Kernels *avx512_kernels(void) { return NULL; }
#endif
