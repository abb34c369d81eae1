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

static void best_rows(const float *rows, int32_t k, ptrdiff_t n, const float *columns,
                      int32_t *out) {
    float tops[BLOCK];
    int32_t places[BLOCK];
    EACH(lane, BLOCK) tops[lane] = -HUGE_VALF, places[lane] = -1;
    for (int32_t row = 0; row < k; row++, rows += n) {
        float scores[BLOCK];
        EACH(lane, BLOCK) scores[lane] = rows[0] * columns[lane];
        for (ptrdiff_t j = 1; j < n; j++)
            EACH(lane, BLOCK) scores[lane] += rows[j] * columns[j * BLOCK + lane];
        EACH(lane, BLOCK) {
            int32_t wins = -(scores[lane] > tops[lane]), ties = -(scores[lane] == tops[lane]);
            places[lane] = (places[lane] & ~wins) | (row & wins) | ties;
            tops[lane] = scores[lane] > tops[lane] ? scores[lane] : tops[lane];
        }
    }
    EACH(lane, BLOCK) out[lane] = places[lane];
}
