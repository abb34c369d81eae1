/* Blocked Householder QR adds rows to a triangle. table.pxd says how it is called. */

/* Return the sum of each of WIDE packs, which are overwritten. */
static inline Pack pack_sums(Pack *packs) {
#if WIDE > 1
    UNROLLED for (int level = 1; level < WIDE; level *= 2) {
        const int size = WIDE / 2 / level;
        UNROLLED EACH(r, WIDE / 2) if (r < size) {
            Pack low = INTERLEAVE(packs[r], packs[r + size], 0);
            packs[r] = low + INTERLEAVE(packs[r], packs[r + size], WIDE / 2);
        }
    }
#endif
    return packs[0];
}

enum { DEPTH = FOLDED_ROWS / WIDE };

/* This reflects one row of the triangle, and the block, along the vector (head, tail). `sign`
   then makes the row's diagonal positive. */
typedef struct {
    Pack tail[DEPTH];
    double head, scale, sign;
} Reflector;

static inline Pack tail_product(const Reflector *reflector, const double *column) {
    Pack sum = reflector->tail[0] * get_pack(column);
    EACH(b, DEPTH - 1) sum += reflector->tail[b + 1] * get_pack(column + (b + 1) * WIDE);
    return sum;
}

/* Find the reflection that clears column j of the block, and set the diagonal that it leaves. */
static inline void find_reflector(Reflector *reflector, double *triangle, ptrdiff_t stride,
                                  ptrdiff_t j, const double *column) {
    double *pivot = triangle + j * stride + j, above = 0;
    EACH(b, DEPTH) reflector->tail[b] = get_pack(column + b * WIDE);
    reflector->head = reflector->scale = 0, reflector->sign = 1;
    double square = pack_sum(tail_product(reflector, column));
    /* What rounding leaves of a dependent column must not count towards the rank. */
    if (*pivot == 0 && square > 0)
        EACH(i, j) above += triangle[i * stride + j] * triangle[i * stride + j];
    if (square < 1e-290 || square < 1e-26 * above) return;
    double norm = sqrt(*pivot * *pivot + square);
    reflector->head = *pivot + norm;
    reflector->scale = 1 / (norm * reflector->head), reflector->sign = -1;
    *pivot = norm;
}

/* Reflect an entry of the row, given its column's product with the tail. Return how many tails
   that column loses. */
static inline double reflect(const Reflector *reflector, double *entry, double product) {
    double step = reflector->scale * (reflector->head * *entry + product);
    *entry = reflector->sign * (*entry - reflector->head * step);
    return step;
}

static inline Pack reflect_pack(const Reflector *reflector, double *entries, Pack products) {
    Pack steps = reflector->scale * (reflector->head * get_pack(entries) + products);
    put_pack(entries, reflector->sign * (get_pack(entries) - reflector->head * steps));
    return steps;
}

/* Making two reflections at a time halves the passes over the block. */
static void fold_rows(double *triangle, ptrdiff_t n, ptrdiff_t stride, double *block) {
    for (ptrdiff_t j = 0; j < n; j += 2) {
        double *upper = triangle + j * stride, *lower = upper + stride;
        double *x = block + (j + 1) * FOLDED_ROWS;
        Reflector u, v;
        find_reflector(&u, triangle, stride, j, x - FOLDED_ROWS);
        if (j + 1 == n) return;
        double step = reflect(&u, upper + j + 1, pack_sum(tail_product(&u, x)));
        EACH(b, DEPTH) put_pack(x + b * WIDE, get_pack(x + b * WIDE) - step * u.tail[b]);
        find_reflector(&v, triangle, stride, j + 1, x);
        if (u.scale == 0 && v.scale == 0) continue;
        double overlap = pack_sum(tail_product(&u, x));
        for (ptrdiff_t first = j + 2; first < n; first += 16) {
            /* In short loops, no product waits for the sum before it. */
            double us[16], vs[16], *top = upper + first, *next = lower + first;
            ptrdiff_t c = 0, count = n - first < 16 ? n - first : 16;
            x = block + first * FOLDED_ROWS;
            for (; c + WIDE <= count; c += WIDE) {
                Pack by_u[WIDE], by_v[WIDE];
                UNROLLED EACH(i, WIDE) {
                    by_u[i] = tail_product(&u, x + (c + i) * FOLDED_ROWS);
                    by_v[i] = tail_product(&v, x + (c + i) * FOLDED_ROWS);
                }
                Pack steps = reflect_pack(&u, top + c, pack_sums(by_u));
                put_pack(us + c, steps);
                put_pack(vs + c, reflect_pack(&v, next + c, pack_sums(by_v) - overlap * steps));
            }
            for (; c < count; c++) {
                const double *column = x + c * FOLDED_ROWS;
                us[c] = reflect(&u, top + c, pack_sum(tail_product(&u, column)));
                vs[c] = reflect(&v, next + c, pack_sum(tail_product(&v, column)) - overlap * us[c]);
            }
            EACH(i, count) EACH(b, DEPTH) {
                double *at = x + i * FOLDED_ROWS + b * WIDE;
                put_pack(at, get_pack(at) - us[i] * u.tail[b] - vs[i] * v.tail[b]);
            }
        }
    }
}
