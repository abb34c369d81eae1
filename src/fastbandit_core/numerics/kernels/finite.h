/* Kernels for the finite-arm agents. table.pxd says what each does. */

/* With x = k ln 2 + r, exp x is 2^k times a series in r. Adding `shift` leaves k in the low bits. */
static void exps(double *x, ptrdiff_t n) {
    const double shift = 0x1.8p52 + 1023;
    EACH(i, n) {
        double sum = x[i] * 1.4426950408889634 + shift, k = sum - shift;
        double r = (x[i] - k * 0x1.62e42feep-1) - k * 0x1.a39ef35793c76p-33, s = r * r;
        double even = 1. / 40320 + s * (1. / 3628800 + s * (1. / 479001600));
        double odd = 1. / 5040 + s * (1. / 362880 + s * (1. / 39916800));
        even = 1 + s * (1. / 2 + s * (1. / 24 + s * (1. / 720 + s * even)));
        odd = 1 + s * (1. / 6 + s * (1. / 120 + s * odd));
        double value = (even + r * odd) * from_bits(to_bits(sum) << 52);
        x[i] = x[i] < -708 ? 0 : x[i] > 709 ? HUGE_VAL : value;
    }
}

static void panel_sums(const double *restrict values, ptrdiff_t k, const double *restrict rule,
                       double *restrict out) {
    EACH(panel, k) {
        Pack sums[24 / WIDE];
        UNROLLED EACH(j, 24 / WIDE) sums[j] = zero_pack;
        UNROLLED EACH(i, 16) UNROLLED EACH(j, 24 / WIDE) {
            sums[j] += values[16 * panel + i] * get_pack(rule + 24 * i + WIDE * j);
        }
        UNROLLED EACH(j, 24 / WIDE) put_pack(out + 24 * panel + WIDE * j, sums[j]);
    }
}

/* A tiny density becomes 0, because arithmetic on subnormal numbers is slow. */
static void step_density(double *restrict density, double *restrict cdf, ptrdiff_t n,
                         const double *restrict points, double step, double growth) {
    EACH(i, n) {
        double grown = density[i] * (growth * points[i]);
        cdf[i] += step * density[i];
        density[i] = grown > 1e-250 ? grown : 0;
    }
}

/* A CDF is known only to its rounding error, and the floor gives it an inverse. */
static void replace_cdf(double *restrict row, ptrdiff_t n, double *restrict product) {
    EACH(i, n) {
        double cdf = row[n + i] > 1e-18 ? row[n + i] : 1e-18, inverse = 1 / cdf;
        product[i] *= cdf * row[2 * n + i];
        row[n + i] = cdf, row[2 * n + i] = inverse, row[3 * n + i] = row[i] * inverse;
    }
}
