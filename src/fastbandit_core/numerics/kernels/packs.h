/* A pack is a SIMD vector of WIDE doubles. These are the operations on packs. */

#ifdef __GNUC__
#define WIDE LANES
typedef double Pack __attribute__((vector_size(8 * LANES)));
#define UNROLLED _Pragma("GCC unroll 8") /* Otherwise -fwrapv keeps arrays in memory. */
#define ROLLED _Pragma("GCC unroll 1")   /* An unrolled loop would not be vectorised. */
#define TEMPLATE static inline __attribute__((always_inline)) /* Constants are folded in. */
#else
#define WIDE 1
typedef double Pack;
#define UNROLLED
#define ROLLED
#define TEMPLATE static inline
#endif

#define EACH(i, n) for (ptrdiff_t i = 0; i < (n); i++)
#define PACKS(i, n) for (ptrdiff_t i = 0; i < (n); i += WIDE)
#define GROUP 4 /* Taking this many rows or columns together shares loads and hides latency. */

/* Take the entries of two packs in turn, from entry i on. Compilers make one shuffle of it. */
#if WIDE == 8
#define INTERLEAVE(a, b, i) \
    (Pack){a[i], b[i], a[i + 1], b[i + 1], a[i + 2], b[i + 2], a[i + 3], b[i + 3]}
#elif WIDE == 4
#define INTERLEAVE(a, b, i) (Pack){a[i], b[i], a[i + 1], b[i + 1]}
#else
#define INTERLEAVE(a, b, i) (Pack){a[i], b[i]}
#endif

static const Pack zero_pack;

static inline Pack get_pack(const double *from) {
    Pack pack;
    memcpy(&pack, from, sizeof pack);
    return pack;
}

static inline void put_pack(double *to, Pack pack) { memcpy(to, &pack, sizeof pack); }

static inline double pack_sum(Pack pack) {
#if WIDE == 1
    return pack;
#else
    typedef double Two __attribute__((vector_size(16)));
    union { Pack all; Two two[WIDE / 2]; } parts = {pack};
    Two sum = parts.two[0];
    EACH(i, WIDE / 2 - 1) sum += parts.two[i + 1];
    return sum[0] + sum[1];
#endif
}
