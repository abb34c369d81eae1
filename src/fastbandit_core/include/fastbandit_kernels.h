/* The table of vector kernels. Each instruction set fills one from the same source, body.h.
   numerics/kernels/table.pxd says what each kernel does. */
#ifndef FASTBANDIT_KERNELS_H
#define FASTBANDIT_KERNELS_H

#include <stddef.h>
#include <stdint.h>

enum {
    STREAMS = 8,          /* This many random number generators run side by side. */
    BLOCK = 64,           /* This many variates are made at once. */
    FOLDED_ROWS = 40 /* This many rows enter a QR factor at once. It is a multiple of 8. */
};

typedef struct {
    uint64_t words[4][STREAMS];
} Generators;

typedef struct {
    double normals[BLOCK], uniforms[BLOCK];
    double sure_offsets[BLOCK]; /* Above this offset the trial is certainly accepted. */
} GammaTrials;

typedef struct {
    /* Each writes BLOCK variates. */
    void (*uniforms)(Generators *generators, double *out);
    void (*exponentials)(Generators *generators, double *out);
    void (*normals)(Generators *generators, double *out);
    void (*gamma_trials)(Generators *generators, GammaTrials *out);
    void (*exps)(double *x, ptrdiff_t n);
    void (*panel_sums)(const double *values, ptrdiff_t k, const double *rule, double *out);
    void (*step_density)(
        double *density, double *cdf, ptrdiff_t n, const double *points, double step, double growth);
    void (*replace_cdf)(double *row, ptrdiff_t n, double *product);

    void (*row_dots)(const double *rows, ptrdiff_t k, ptrdiff_t n, const double *w, double *out);
    void (*table_dots)(
        const void *table, int single, int by_column, ptrdiff_t k, ptrdiff_t n, const double *w,
        double *out);
    void (*row_squares)(const double *rows, ptrdiff_t k, ptrdiff_t n, double *out);
    void (*add_rows)(const double *rows, ptrdiff_t k, ptrdiff_t n, const double *w, double *out);
    void (*add_outer)(
        double *rows, ptrdiff_t k, ptrdiff_t n, const double *left, const double *right);
    int (*all_within)(const double *x, ptrdiff_t n, double limit);
    ptrdiff_t (*find_top)(const double *x, ptrdiff_t n, ptrdiff_t *ties);
    double (*ud_update)(
        double *columns, double *diagonal, ptrdiff_t n, ptrdiff_t stride,
        const double *x, double noise, double *gain);
    void (*ud_draw)(
        const double *columns, const double *diagonal, ptrdiff_t n, ptrdiff_t stride,
        double *z, double *out);
    double (*scaled_dot)(
        const double *x, const double *inverse_scales, const double *w, ptrdiff_t n, double *out);
    double (*ud_variance)(
        const double *columns, const double *diagonal, ptrdiff_t n, ptrdiff_t stride,
        const double *x);
    void (*ud_variances)(
        const double *columns, const double *diagonal, ptrdiff_t n, ptrdiff_t stride,
        const double *rows, ptrdiff_t k, const double *inverse_scales, double *work, double *out);
    void (*fold_rows)(double *triangle, ptrdiff_t n, ptrdiff_t stride, double *block);
    int (*count_features)(
        const double *x, ptrdiff_t n, const double *origins, const double *limits, double *counts,
        double *sums, double *squares);
    void (*add_cross)(
        const double *left, ptrdiff_t left_stride, const double *right, ptrdiff_t right_stride,
        ptrdiff_t k, ptrdiff_t n, double sign, double *out, ptrdiff_t stride);
    void (*product)(
        const double *left, ptrdiff_t k, ptrdiff_t n, ptrdiff_t stride, const double *right,
        ptrdiff_t m, double *out);
    void (*upper_product)(
        const double *left, ptrdiff_t k, ptrdiff_t n, ptrdiff_t stride, const double *right,
        ptrdiff_t m, double *out);
    void (*lane_argmax)(
        const double *rows, ptrdiff_t k, ptrdiff_t stride, const double *shifts, ptrdiff_t *out);

    void (*add_squares)(
        const double *points, ptrdiff_t n, double x, double rate, int unordered, double *out);
    void (*matern)(double *squares, ptrdiff_t n, double height, double level, double *slopes);

    int (*standardise)(
        const double *x, ptrdiff_t n, const double *means, const double *inverses, float limit,
        float *out);
} Kernels;

/* Each returns its table, or NULL if this processor or compiler cannot run it. */
const Kernels *baseline_kernels(void);
const Kernels *avx2_kernels(void);
const Kernels *avx512_kernels(void);

#if defined(__x86_64__) && defined(__GNUC__) && !defined(_WIN32)
#define FASTBANDIT_X86 1
#endif

#endif
