/* Kernels for the neural agents. table.pxd says what each does. */

static int standardise(const double *x, ptrdiff_t n, const double *means, const double *inverses,
                       float reach, float *out) {
    int is_far = 0;
    EACH(i, n) {
        out[i] = (float)((x[i] - means[i]) * inverses[i]);
        is_far |= !(fabsf(out[i]) <= reach);
    }
    return is_far;
}
