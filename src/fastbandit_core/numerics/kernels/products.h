/* Products of matrices. table.pxd says what each does. */

enum { REGISTER_ROWS = WIDE == 8 ? 8 : 4 }; /* So many rows of a product fit in registers. */

TEMPLATE void cross_packs(const double *left, ptrdiff_t left_stride, const double *right,
                          ptrdiff_t right_stride, ptrdiff_t k, int packs, double sign, double *out,
                          ptrdiff_t stride) {
    Pack sums[REGISTER_ROWS][3];
    UNROLLED EACH(r, REGISTER_ROWS) UNROLLED EACH(p, packs) sums[r][p] = zero_pack;
    for (; k > 0; k--, left += left_stride, right += right_stride)
        UNROLLED EACH(r, REGISTER_ROWS) UNROLLED EACH(p, packs)
            sums[r][p] += left[r] * get_pack(right + p * WIDE);
    UNROLLED EACH(r, REGISTER_ROWS) UNROLLED EACH(p, packs) {
        double *at = out + r * stride + p * WIDE;
        put_pack(at, get_pack(at) + sign * sums[r][p]);
    }
}

static void add_cross(const double *left, ptrdiff_t left_stride, const double *right,
                      ptrdiff_t right_stride, ptrdiff_t k, ptrdiff_t n, double sign, double *out,
                      ptrdiff_t stride) {
    for (ptrdiff_t j = 0; j < n; j += 3 * WIDE)
        for (ptrdiff_t r = 0; r < 8; r += REGISTER_ROWS) {
            const double *a = left + r, *b = right + j;
            double *at = out + r * stride + j;
            if (n - j == WIDE) cross_packs(a, left_stride, b, right_stride, k, 1, sign, at, stride);
            else if (n - j == 2 * WIDE)
                cross_packs(a, left_stride, b, right_stride, k, 2, sign, at, stride);
            else cross_packs(a, left_stride, b, right_stride, k, 3, sign, at, stride);
        }
}

/* Write some packs of the first REGISTER_ROWS rows of a product, or of all k if there are fewer. */
TEMPLATE void product_packs(const double *left, ptrdiff_t k, ptrdiff_t n, ptrdiff_t stride,
                            const double *right, ptrdiff_t m, int packs, double *out) {
    const double *x[REGISTER_ROWS];
    Pack sums[REGISTER_ROWS][2];
    UNROLLED EACH(r, REGISTER_ROWS) x[r] = left + (r < k ? r : k - 1) * stride;
    UNROLLED EACH(r, REGISTER_ROWS) sums[r][0] = sums[r][1] = zero_pack;
    EACH(i, n) UNROLLED EACH(r, REGISTER_ROWS) UNROLLED EACH(p, packs)
        sums[r][p] += x[r][i] * get_pack(right + i * m + p * WIDE);
    UNROLLED EACH(r, REGISTER_ROWS) if (r < k) UNROLLED EACH(p, packs)
        put_pack(out + r * m + p * WIDE, sums[r][p]);
}

TEMPLATE void multiply(const double *left, ptrdiff_t k, ptrdiff_t n, ptrdiff_t stride,
                       const double *right, ptrdiff_t m, int is_upper, double *out) {
    enum { BAND = 64 }; /* This many rows of `left` stay in the cache. */
    for (ptrdiff_t band = 0; band < k; band += BAND)
        for (ptrdiff_t j = 0; j < m; j += 2 * WIDE)
            for (ptrdiff_t first = band; first < k && first < band + BAND; first += REGISTER_ROWS) {
                const double *x = left + first * stride;
                double *at = out + first * m + j;
                ptrdiff_t depth = is_upper && j + 2 * WIDE < n ? j + 2 * WIDE : n;
                if (m - j == WIDE) product_packs(x, k - first, depth, stride, right + j, m, 1, at);
                else product_packs(x, k - first, depth, stride, right + j, m, 2, at);
            }
}

static void product(const double *left, ptrdiff_t k, ptrdiff_t n, ptrdiff_t stride,
                    const double *right, ptrdiff_t m, double *out) {
    multiply(left, k, n, stride, right, m, 0, out);
}

static void upper_product(const double *left, ptrdiff_t k, ptrdiff_t n, ptrdiff_t stride,
                          const double *right, ptrdiff_t m, double *out) {
    multiply(left, k, n, stride, right, m, 1, out);
}
