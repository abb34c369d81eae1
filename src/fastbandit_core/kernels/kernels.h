/* The table of vector kernels. Each instruction set fills one from the same source, body.h. */
#ifndef FASTBANDIT_KERNELS_H
#define FASTBANDIT_KERNELS_H

#include <stddef.h>
#include <stdint.h>

enum { STREAMS = 8, BLOCK = 64 };

typedef struct {
    uint64_t words[4][STREAMS];
} Generators;

typedef struct {
    double normals[BLOCK], uniforms[BLOCK];
    double sure_offsets[BLOCK]; /* above this offset the trial is certainly accepted */
} GammaTrials;

typedef struct {
    /* Each writes BLOCK variates. */
    void (*uniforms)(Generators *generators, double *out);
    void (*exponentials)(Generators *generators, double *out);
    void (*normals)(Generators *generators, double *out);
    void (*gamma_trials)(Generators *generators, GammaTrials *out);

    double (*dot)(const double *a, const double *b, ptrdiff_t n);
} Kernels;

/* Each returns its table, or NULL if this processor or compiler cannot run it. */
const Kernels *baseline_kernels(void);
const Kernels *avx2_kernels(void);
const Kernels *avx512_kernels(void);

#if defined(__x86_64__) && defined(__GNUC__) && !defined(_WIN32)
#define FASTBANDIT_X86 1
#endif

#endif
