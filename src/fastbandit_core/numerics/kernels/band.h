/* Bierman's update for a band of 8 rows, in one pass over the factor. See table.pxd. */

typedef struct {
    double steps[8][HELD], vs[8][HELD]; /* for each row, and each column of a group */
} Moves;

/* Some packs of a group of columns stay in the registers while every row moves them. */
TEMPLATE void move_packs(double *group, ptrdiff_t stride, double *gains, const Moves *moves,
                         int packs) {
    Pack u[HELD][2];
    UNROLLED EACH(g, HELD) UNROLLED EACH(p, packs) u[g][p] = get_pack(group + g * stride + p * WIDE);
    ROLLED EACH(r, 8) {
        Pack k[2];
        UNROLLED EACH(p, packs) k[p] = get_pack(gains + p * 8 * WIDE + r * WIDE);
        UNROLLED EACH(g, HELD) UNROLLED EACH(p, packs)
            move_column(&u[g][p], k + p, moves->steps[r][g], moves->vs[r][g]);
        UNROLLED EACH(p, packs) put_pack(gains + p * 8 * WIDE + r * WIDE, k[p]);
    }
    UNROLLED EACH(g, HELD) UNROLLED EACH(p, packs) put_pack(group + g * stride + p * WIDE, u[g][p]);
}

/* A vector's products with the rows move as the vector does, so they settle every step before a
   column is touched. The 8 gains are interleaved, a pack of each at a time. */
static double factor_update_band(double *columns, double *diagonal, double *mean, ptrdiff_t n,
                                 ptrdiff_t stride, const double *band, const double *y,
                                 double noise, double *gains) {
    enum { SPAN = 8 / WIDE };
    Doubt doubts[8];
    Pack seen[8][SPAN]; /* each gain's products with the rows */
    Pack f[HELD][SPAN];
    Moves moves;
    double misfit = 0;
    EACH(r, 8) doubts[r] = (Doubt){noise, 1 / noise};
    memset(seen, 0, sizeof seen);
    memset(gains, 0, 8 * ((n + 7) & ~7) * sizeof(double));
    for (ptrdiff_t j = 0; j < n; j += HELD) {
        double *group = columns + j * stride;
        ptrdiff_t i = 0;
        multiply(group, HELD, j + HELD, stride, band, 8, 0, (double *)f);
        UNROLLED EACH(r, 8) UNROLLED EACH(g, HELD) {
            double *step = &moves.steps[r][g], *v = &moves.vs[r][g];
            weigh_column(doubts + r, diagonal + j + g, ((double *)f[g])[r], step, v);
            UNROLLED EACH(p, SPAN) move_column(&f[g][p], &seen[r][p], *step, *v);
        }
        for (; i + WIDE < j + HELD; i += 2 * WIDE)
            move_packs(group + i, stride, gains + 8 * i, &moves, 2);
        if (i < j + HELD) move_packs(group + i, stride, gains + 8 * i, &moves, 1);
    }
    multiply(mean, 1, n, 0, band, 8, 0, (double *)f);
    EACH(r, 8) {
        double error = y[r] - ((double *)f)[r], step = error * doubts[r].inverse;
        misfit += error * step;
        EACH(p, SPAN) f[0][p] += step * seen[r][p];
        PACKS(i, n) put_pack(mean + i, get_pack(mean + i) + step * get_pack(gains + 8 * i + r * WIDE));
    }
    return misfit;
}
