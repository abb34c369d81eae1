/* Kernels for the tuner's model. table.pxd says what each does. */

static void add_squares(const double *points, ptrdiff_t n, double x, double rate, int unordered,
                        double *out) {
    n = (n + 7) & ~7;
    if (unordered)
        for (ptrdiff_t i = 0; i < n; i++) out[i] += points[i] != x ? rate : 0;
    else
        for (ptrdiff_t i = 0; i < n; i++) out[i] += rate * (points[i] - x) * (points[i] - x);
}

static void matern(double *squares, ptrdiff_t n, double height, double level, double *slopes) {
    for (ptrdiff_t i = 0; i < ((n + 7) & ~7); i++) {
        /* libm's exp is not vectorised, so a series for exp(-r / 128) is squared seven times. */
        double r = sqrt(squares[i] < 1600 ? squares[i] : 1600), t = r * (-1.0 / 128);
        double decay = 1.0 / 120 + t * (1.0 / 720 + t * (1.0 / 5040 + t * (1.0 / 40320)));
        decay = 1 + t * (1 + t * (0.5 + t * (1.0 / 6 + t * (1.0 / 24 + t * decay))));
        for (int k = 0; k < 7; k++) decay *= decay;
        decay *= height;
        slopes[i] = decay * (1 + r) * (1.0 / 3);
        squares[i] = decay * (1 + r * (1 + r * (1.0 / 3))) + level;
    }
}
