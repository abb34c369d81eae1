/* Kernels for the linear agents. table.pxd says what each does.

A "padded" vector has zeros up to a multiple of 8 entries, so that its loops need no remainder.
The factor U D U^T keeps column j of U, unit diagonal included, as padded row j of `columns`. */

/* These read entry i of a table of floats or of doubles, and the pack that starts there. */
TEMPLATE double entry_at(const void *table, int single, ptrdiff_t i) {
    return single ? ((const float *)table)[i] : ((const double *)table)[i];
}

TEMPLATE Pack pack_at(const void *table, int single, ptrdiff_t i) {
#if WIDE > 1
    if (!single) return get_pack((const double *)table + i);
    Pack pack = zero_pack; /* GCC makes one instruction of this loop, but four of a cast. */
    UNROLLED EACH(lane, WIDE) pack[lane] = ((const float *)table + i)[lane];
    return pack;
#else
    return entry_at(table, single, i);
#endif
}

/* Every row is summed in the same order, so that equal rows tie exactly. */
TEMPLATE void dots_by_row(const void *x, int single, ptrdiff_t k, ptrdiff_t n, const double *w,
                          double *out) {
    if (n < WIDE) {
        EACH(row, k) {
            double sum = 0;
            EACH(i, n) sum += entry_at(x, single, row * n + i) * w[i];
            out[row] = sum;
        }
        return;
    }
    /* The last pack ends with the row, and gives no weight to what it shares with the one before. */
    static const double ramp[16] = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1};
    ptrdiff_t body = (n - 1) / WIDE * WIDE, last = n - WIDE, row = 0;
    Pack tail = get_pack(w + last) * get_pack(ramp + 8 - (body - last));
    for (; row + GROUP <= k; row += GROUP) {
        Pack sums[GROUP];
        UNROLLED EACH(g, GROUP) sums[g] = pack_at(x, single, (row + g) * n + last) * tail;
        PACKS(i, body) {
            UNROLLED EACH(g, GROUP)
                sums[g] += pack_at(x, single, (row + g) * n + i) * get_pack(w + i);
        }
        UNROLLED EACH(g, GROUP) out[row + g] = pack_sum(sums[g]);
    }
    for (; row < k; row++) {
        Pack sum = pack_at(x, single, row * n + last) * tail;
        PACKS(i, body) sum += pack_at(x, single, row * n + i) * get_pack(w + i);
        out[row] = pack_sum(sum);
    }
}

/* Add columns j .. j + count - 1. The last pack ends with the column, and may overlap another. */
TEMPLATE void add_columns(const void *x, int single, ptrdiff_t k, ptrdiff_t j, int count,
                          const double *restrict w, double *restrict out) {
    Pack last = get_pack(out + k - WIDE);
    PACKS(i, k - WIDE) {
        Pack sum = get_pack(out + i);
        UNROLLED EACH(g, count) sum += w[j + g] * pack_at(x, single, (j + g) * k + i);
        put_pack(out + i, sum);
    }
    UNROLLED EACH(g, count) last += w[j + g] * pack_at(x, single, (j + g) * k + k - WIDE);
    put_pack(out + k - WIDE, last);
}

TEMPLATE void dots_by_column(const void *x, int single, ptrdiff_t k, ptrdiff_t n, const double *w,
                             double *out) {
    ptrdiff_t j = 0;
    memset(out, 0, k * sizeof(double));
    for (; j + GROUP <= n; j += GROUP) add_columns(x, single, k, j, GROUP, w, out);
    for (; j < n; j++) add_columns(x, single, k, j, 1, w, out);
}

static void row_dots(const double *rows, ptrdiff_t k, ptrdiff_t n, const double *w, double *out) {
    dots_by_row(rows, 0, k, n, w, out);
}

static void table_dots(const void *table, int single, int by_column, ptrdiff_t k, ptrdiff_t n,
                       const double *w, double *out) {
    if (single && by_column) dots_by_column(table, 1, k, n, w, out);
    else if (by_column) dots_by_column(table, 0, k, n, w, out);
    else if (single) dots_by_row(table, 1, k, n, w, out);
    else row_dots(table, k, n, w, out);
}

static void row_squares(const double *rows, ptrdiff_t k, ptrdiff_t n, double *out) {
    EACH(row, k) {
        Pack sum = zero_pack;
        PACKS(i, n) sum += get_pack(rows + row * n + i) * get_pack(rows + row * n + i);
        out[row] = pack_sum(sum);
    }
}

static void add_rows(const double *rows, ptrdiff_t k, ptrdiff_t n, const double *w, double *out) {
    ptrdiff_t row = 0;
    for (; row + GROUP <= k; row += GROUP) {
        const double *x = rows + row * n, a = w[row], b = w[row + 1], c = w[row + 2], d = w[row + 3];
        PACKS(i, n) {
            Pack sum = a * get_pack(x + i) + b * get_pack(x + n + i) + c * get_pack(x + 2 * n + i)
                + d * get_pack(x + 3 * n + i);
            put_pack(out + i, get_pack(out + i) + sum);
        }
    }
    for (; row < k; row++)
        PACKS(i, n) put_pack(out + i, get_pack(out + i) + w[row] * get_pack(rows + row * n + i));
}

static void add_outer(double *rows, ptrdiff_t k, ptrdiff_t n, const double *left,
                      const double *right) {
    EACH(row, k) {
        double *x = rows + row * n, a = left[row];
        if (a != 0) PACKS(i, n) put_pack(x + i, get_pack(x + i) + a * get_pack(right + i));
    }
}

/* Doubles of one sign are ordered as their bits are, and integer loops vectorise unasked. */
static inline int64_t bits_of(double x) { return (int64_t)to_bits(x); }

static int all_within(const double *x, ptrdiff_t n, double limit) {
    int64_t margin = 0, top = bits_of(limit);
    EACH(i, n) margin |= top - (bits_of(x[i]) & INT64_MAX);
    return margin >= 0;
}

static ptrdiff_t find_top(const double *x, ptrdiff_t n, ptrdiff_t *ties) {
    int64_t top = INT64_MIN, margin = 0, count = 0, where = 0;
    EACH(i, n) {
        int64_t bits = bits_of(x[i]), size = bits & INT64_MAX, rank = bits < 0 ? -size : size;
        margin |= bits_of(HUGE_VAL) - 1 - size;
        top = rank > top ? rank : top;
    }
    if (margin < 0) return -1;
    double value = top < 0 ? -from_bits(-top) : from_bits(top);
    EACH(i, n) {
        int64_t hit = x[i] == value;
        count += hit;
        where |= -hit & i;
    }
    *ties = count;
    if (count > 1) for (where = 0; x[where] != value; where++) {}
    return where;
}

/* Write entries j .. j + GROUP - 1 of U^T x. */
static inline void project(const double *group, ptrdiff_t stride, ptrdiff_t j, const double *x,
                           double *out) {
    Pack sums[GROUP];
    EACH(g, GROUP) sums[g] = zero_pack;
    PACKS(i, j + GROUP) EACH(g, GROUP) sums[g] += get_pack(group + g * stride + i) * get_pack(x + i);
    EACH(g, GROUP) out[g] = pack_sum(sums[g]);
}

/* This is the predictive variance of one observation, summed over the columns so far. */
typedef struct {
    double total, inverse;
} Innovation;

/* Take Bierman's step for a column u whose product with the row is f. With k the gain so far,
   u must then lose `step` times k, and k must gain `v` times the old u. */
static inline void bierman_step(Innovation *innovation, double *diagonal, double f, double *step,
                                double *v) {
    double before = innovation->total;
    *v = *diagonal * f, *step = f * innovation->inverse;
    innovation->total += *v * f;
    innovation->inverse = 1 / innovation->total;
    *diagonal *= before * innovation->inverse;
}

static inline void update_column(Pack *u, Pack *k, double step, double v) {
    Pack old = *u;
    *u -= step * *k;
    *k += v * old;
}

/* This is Bierman's U-D update. It reads each group of columns twice while that is cached. */
static double ud_update(double *columns, double *diagonal, ptrdiff_t n, ptrdiff_t stride,
                            const double *x, double noise, double *gain) {
    Innovation innovation = {noise, 1 / noise};
    PACKS(i, (n + 7) & ~7) put_pack(gain + i, zero_pack);
    for (ptrdiff_t j = 0; j < n; j += GROUP) {
        double *group = columns + j * stride, f[GROUP], v[GROUP], step[GROUP];
        project(group, stride, j, x, f);
        EACH(g, GROUP) bierman_step(&innovation, diagonal + j + g, f[g], step + g, v + g);
        PACKS(i, j + GROUP) {
            Pack k = get_pack(gain + i);
            EACH(g, GROUP) {
                Pack u = get_pack(group + g * stride + i);
                update_column(&u, &k, step[g], v[g]);
                put_pack(group + g * stride + i, u);
            }
            put_pack(gain + i, k);
        }
    }
    PACKS(i, n) put_pack(gain + i, innovation.inverse * get_pack(gain + i));
    return innovation.total;
}

static void ud_draw(const double *columns, const double *diagonal, ptrdiff_t n,
                        ptrdiff_t stride, double *z, double *out) {
    EACH(i, (n + 7) & ~7) z[i] *= sqrt(diagonal[i]), out[i] = 0;
    for (ptrdiff_t j = 0; j < n; j += GROUP) {
        const double *u = columns + j * stride, a = z[j], b = z[j + 1], c = z[j + 2], d = z[j + 3];
        PACKS(i, j + GROUP) {
            Pack sum = a * get_pack(u + i) + b * get_pack(u + stride + i)
                + c * get_pack(u + 2 * stride + i) + d * get_pack(u + 3 * stride + i);
            put_pack(out + i, get_pack(out + i) + sum);
        }
    }
}

/* Scale and transpose rows, so that entry i of every row goes to the pack at out + i * step. */
static inline void transpose_rows(const double *const rows[WIDE], ptrdiff_t n,
                                  const double *inverse_scales, double *out, ptrdiff_t step) {
#if WIDE > 1
    /* Interleaving the two halves of a square log2(WIDE) times transposes it. */
    for (ptrdiff_t next = 0; n >= WIDE && next < n; next += WIDE) {
        ptrdiff_t i = next + WIDE <= n ? next : n - WIDE;
        Pack square[WIDE], interleaved[WIDE];
        EACH(r, WIDE) square[r] = get_pack(rows[r] + i) * get_pack(inverse_scales + i);
        for (int size = 1; size < WIDE; size *= 2) {
            EACH(r, WIDE / 2) {
                interleaved[2 * r] = INTERLEAVE(square[r], square[r + WIDE / 2], 0);
                interleaved[2 * r + 1] = INTERLEAVE(square[r], square[r + WIDE / 2], WIDE / 2);
            }
            EACH(r, WIDE) square[r] = interleaved[r];
        }
        EACH(r, WIDE) put_pack(out + (i + r) * step, square[r]);
    }
    if (n >= WIDE) return;
#endif
    EACH(r, WIDE) EACH(i, n) out[i * step + r] = rows[r][i] * inverse_scales[i];
}

static double scaled_dot(const double *x, const double *inverse_scales, const double *w,
                         ptrdiff_t n, double *out) {
    Pack sum = zero_pack;
    PACKS(i, n) {
        Pack scaled = get_pack(x + i) * get_pack(inverse_scales + i);
        put_pack(out + i, scaled);
        sum += scaled * get_pack(w + i);
    }
    return pack_sum(sum);
}

static double ud_variance(const double *columns, const double *diagonal, ptrdiff_t n,
                              ptrdiff_t stride, const double *x) {
    double sum = 0, f[GROUP];
    for (ptrdiff_t j = 0; j < n; j += GROUP) {
        project(columns + j * stride, stride, j, x, f);
        EACH(g, GROUP) sum += diagonal[j + g] * f[g] * f[g];
    }
    return sum;
}

static void ud_variances(const double *columns, const double *diagonal, ptrdiff_t n,
                             ptrdiff_t stride, const double *rows, ptrdiff_t k,
                             const double *inverse_scales, double *work, double *out) {
    ptrdiff_t padded = (n + 7) & ~7;
    if (k == 1) {
        memset(work + padded - 8, 0, 8 * sizeof(double));
        EACH(i, n) work[i] = rows[i] * inverse_scales[i];
        *out = ud_variance(columns, diagonal, n, stride, work);
        return;
    }
    /* Transposed, with one row to a lane, the products need no sums across a pack. */
    enum { TILE = 2 * WIDE };
    memset(work + n * TILE, 0, (padded - n) * TILE * sizeof(double));
    for (ptrdiff_t first = 0; first < k; first += TILE) {
        const double *x[TILE];
        EACH(lane, TILE) x[lane] = rows + (first + lane < k ? first + lane : k - 1) * n;
        EACH(half, 2) transpose_rows(x + half * WIDE, n, inverse_scales, work + half * WIDE, TILE);
        Pack sums[2] = {zero_pack, zero_pack};
        for (ptrdiff_t j = 0; j < n; j += GROUP) {
            Pack f[GROUP][2];
            EACH(g, GROUP) f[g][0] = f[g][1] = zero_pack;
            EACH(i, j + GROUP) EACH(g, GROUP) EACH(half, 2)
                f[g][half] += columns[(j + g) * stride + i] * get_pack(work + i * TILE + half * WIDE);
            EACH(g, GROUP) EACH(half, 2) sums[half] += diagonal[j + g] * f[g][half] * f[g][half];
        }
        memcpy(out + first, sums, (k - first < TILE ? k - first : TILE) * sizeof(double));
    }
}

static int count_features(const double *x, ptrdiff_t n, const double *origins, const double *limits,
                          double *restrict counts, double *restrict sums, double *restrict squares) {
    int64_t beyond = 0;
    EACH(i, n) {
        double gap = x[i] - origins[i], nonzero = x[i] * x[i] > 1e-200 ? 1.0 : 0.0;
        beyond |= fabs(gap) > limits[i];
        counts[i] += nonzero;
        sums[i] += nonzero * gap;
        squares[i] += nonzero * gap * gap;
    }
    return beyond;
}

static void lane_argmax(const double *rows, ptrdiff_t k, ptrdiff_t stride, const double *shifts,
                      ptrdiff_t *out) {
    double tops[16];
    int64_t best[16];
    EACH(lane, 16) tops[lane] = -HUGE_VAL, best[lane] = -1;
    EACH(row, k) {
        ROLLED EACH(lane, 16) {
            double score = rows[row * stride + lane] + shifts[row];
            int64_t wins = -(int64_t)(score > tops[lane]), ties = -(int64_t)(score == tops[lane]);
            best[lane] = (best[lane] & ~wins) | (row & wins) | ties;
            tops[lane] = score > tops[lane] ? score : tops[lane];
        }
    }
    EACH(lane, 16) out[lane] = best[lane];
}
