/* Kernels for the neural agents. table.pxd says what each does. */

static int standardise(const double *x, ptrdiff_t n, const double *means, const double *inverses,
                       float limit, float *out) {
    int has_outlier = 0;
    EACH(i, n) {
        out[i] = (float)((x[i] - means[i]) * inverses[i]);
        has_outlier |= !(fabsf(out[i]) <= limit);
    }
    return has_outlier;
}
