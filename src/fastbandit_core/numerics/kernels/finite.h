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
