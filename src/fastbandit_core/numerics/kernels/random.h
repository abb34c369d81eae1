/* Blocks of uniform, exponential and normal variates, from STREAMS xoshiro256++ generators side by
 * side. libm's log, sin and cos do not vectorise, so they are series here, exact to rounding. */

#ifdef __GNUC__ /* A short loop that is unrolled first is not vectorised. */
#define KEEP_LOOP _Pragma("GCC unroll 1")
#else
#define KEEP_LOOP
#endif

static inline double from_bits(uint64_t bits) {
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static inline uint64_t to_bits(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof x);
    return bits;
}

static inline uint64_t rotate(uint64_t x, int k) { return (x << k) | (x >> (64 - k)); }

static inline void fill_bits(Generators *generators, uint64_t *bits) {
    Generators g = *generators; /* A copy can live in registers. */
    for (int row = 0; row < BLOCK; row += STREAMS) {
        KEEP_LOOP
        for (int i = 0; i < STREAMS; i++) {
            uint64_t a = g.words[0][i], b = g.words[1][i];
            uint64_t c = g.words[2][i] ^ a, d = g.words[3][i] ^ b;
            bits[row + i] = rotate(a + g.words[3][i], 23) + a;
            g.words[0][i] = a ^ d;
            g.words[1][i] = b ^ c;
            g.words[2][i] = c ^ (b << 17);
            g.words[3][i] = rotate(d, 45);
        }
    }
    *generators = g;
}

/* Return a uniform on [1, 2), from the top 52 bits. */
static inline double one_to_two(uint64_t bits) { return from_bits(bits >> 12 | to_bits(1.0)); }

/* Return -ln u for a uniform u. With u = 2^k m and m near 1, ln m = 2 atanh((m - 1) / (m + 1)). */
static inline double to_exponential(uint64_t bits) {
    const uint64_t root_half = 0x3FE6A09E667F3BCD, fraction = 0xFFFFFFFFFFFFF;
    uint64_t shifted = to_bits(one_to_two(bits) - (1 - 0x1p-53)) + (to_bits(1.0) - root_half);
    double k = from_bits(shifted >> 52 | to_bits(0x1p52)) - (0x1p52 + 1023);
    double m = from_bits((shifted & fraction) + root_half);
    double s = (m - 1) / (m + 1), z = s * s, w = z * z;
    double even = 2 + w * (2. / 5 + w * (2. / 9 + w * (2. / 13 + w * (2. / 17))));
    double odd = 2. / 3 + w * (2. / 7 + w * (2. / 11 + w * (2. / 15 + w * (2. / 19))));
    return -0.6931471805599453 * k - s * (even + z * odd);
}

static void uniforms(Generators *generators, double *out) {
    uint64_t bits[BLOCK];
    fill_bits(generators, bits);
    for (int i = 0; i < BLOCK; i++) out[i] = one_to_two(bits[i]) - 1;
}

static void exponentials(Generators *generators, double *out) {
    uint64_t bits[BLOCK];
    fill_bits(generators, bits);
    for (int i = 0; i < BLOCK; i++) out[i] = to_exponential(bits[i]);
}

/* This is Box-Muller. The angle is pi/4 + t, in the first quadrant, and spare bits give signs. */
static void normals(Generators *generators, double *out) {
    uint64_t bits[BLOCK];
    fill_bits(generators, bits);
    for (int i = 0; i < BLOCK / 2; i++) {
        uint64_t first = bits[i], second = bits[BLOCK / 2 + i];
        double radius = sqrt(to_exponential(first));
        double t = (one_to_two(second) - 1.5) * 1.5707963267948966, z = t * t;
        double sine = 1. / 39916800 - z * (1. / 6227020800 - z * (1. / 1307674368000));
        double cosine = 1. / 3628800 - z * (1. / 479001600 - z * (1. / 87178291200));
        sine = t * (1 - z * (1. / 6 - z * (1. / 120 - z * (1. / 5040 - z * (1. / 362880 - z * sine)))));
        cosine = 1 - z * (1. / 2 - z * (1. / 24 - z * (1. / 720 - z * (1. / 40320 - z * cosine))));
        out[i] = from_bits(to_bits(radius * (cosine - sine)) ^ (first >> 11 << 63));
        out[BLOCK / 2 + i] = from_bits(to_bits(radius * (cosine + sine)) ^ (second >> 11 << 63));
    }
}

/* Marsaglia and Tsang accept a normal x, for a gamma whose offset is d, with a log-probability of
 * at least -x^4 / (108 d min(1 + x / sqrt(9 d), 1)), by Taylor's remainder. Solved for d, that is a
 * squeeze which suits every shape and, unlike the usual one, tightens as the shape grows. */
static void gamma_trials(Generators *generators, GammaTrials *out) {
    normals(generators, out->normals);
    uniforms(generators, out->uniforms);
    for (int i = 0; i < BLOCK; i++) {
        double x = out->normals[i], slack = (fabs(x) - x) * (1. / 12);
        double root = slack + sqrt(slack * slack + x * x * x * x / (108 * out->uniforms[i]));
        out->sure_offsets[i] = root * root;
    }
}
