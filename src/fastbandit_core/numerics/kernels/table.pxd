from libc.stdint cimport uint64_t


cdef extern from "fastbandit_kernels.h" nogil:
    enum:
        STREAMS
        BLOCK
        FOLDED_ROWS

    ctypedef struct Generators:
        uint64_t words[4][STREAMS]

    ctypedef struct GammaTrials:
        double normals[BLOCK]
        double uniforms[BLOCK]
        double sure_offsets[BLOCK]

    ctypedef struct Kernels:
        # Each of these four writes BLOCK variates.
        void (*uniforms)(Generators *generators, double *out) noexcept nogil
        void (*exponentials)(Generators *generators, double *out) noexcept nogil
        void (*normals)(Generators *generators, double *out) noexcept nogil
        void (*gamma_trials)(Generators *generators, GammaTrials *out) noexcept nogil
        void (*exps)(double *x, Py_ssize_t n) noexcept nogil  # It replaces x by exp(x).
        # This multiplies each of k rows of 16 values by a 16 x 24 matrix.
        void (*panel_sums)(
            const double *values, Py_ssize_t k, const double *rule, double *out
        ) noexcept nogil
        # This adds step * density to the CDF, and then multiplies the density by growth * points.
        void (*step_density)(
            double *density, double *cdf, Py_ssize_t n, const double *points, double step,
            double growth
        ) noexcept nogil
        # A row holds n densities, CDFs, inverses and hazards. After its CDFs have changed, this
        # puts them in the product in place of the old ones, and rewrites the rest.
        void (*replace_cdf)(double *row, Py_ssize_t n, double *product) noexcept nogil

        # A matrix has k rows of n entries. Unless a comment says otherwise, vectors and rows are
        # padded with zeros to a multiple of 8 entries. This sets out = rows w, with no padding.
        void (*row_dots)(
            const double *rows, Py_ssize_t k, Py_ssize_t n, const double *w, double *out
        ) noexcept nogil
        # This does the same for floats or doubles, stored by row or, if k >= 8, by column.
        void (*table_dots)(
            const void *table, bint single, bint by_column, Py_ssize_t k, Py_ssize_t n,
            const double *w, double *out
        ) noexcept nogil
        # This writes the squared length of each row.
        void (*row_squares)(
            const double *rows, Py_ssize_t k, Py_ssize_t n, double *out
        ) noexcept nogil
        # The first adds rows^T w to out. The second adds left right^T to rows.
        void (*add_rows)(
            const double *rows, Py_ssize_t k, Py_ssize_t n, const double *w, double *out
        ) noexcept nogil
        void (*add_outer)(
            double *rows, Py_ssize_t k, Py_ssize_t n, const double *left, const double *right
        ) noexcept nogil
        # This is true if no entry is NaN or beyond the limit in size. It needs no padding.
        int (*all_within)(const double *x, Py_ssize_t n, double limit) noexcept nogil
        # This returns the position of the first largest entry, and counts those that equal it. It
        # returns -1 if any entry is not finite, and needs no padding.
        Py_ssize_t (*find_top)(const double *x, Py_ssize_t n, Py_ssize_t *ties) noexcept nogil
        # These serve UDCovariance. Bierman's update returns the predictive variance of y. The draw
        # sets out = U sqrt(D) z, and overwrites z.
        double (*ud_update)(
            double *columns, double *diagonal, Py_ssize_t n, Py_ssize_t stride,
            const double *x, double noise, double *gain
        ) noexcept nogil
        void (*ud_draw)(
            const double *columns, const double *diagonal, Py_ssize_t n, Py_ssize_t stride,
            double *z, double *out
        ) noexcept nogil
        # This sets out = x * inverse_scales, entry by entry, and returns out . w.
        double (*scaled_dot)(
            const double *x, const double *inverse_scales, const double *w, Py_ssize_t n,
            double *out
        ) noexcept nogil
        # The first returns x^T U D U^T x. The second does so for unpadded rows, once scaled.
        double (*ud_variance)(
            const double *columns, const double *diagonal, Py_ssize_t n, Py_ssize_t stride,
            const double *x
        ) noexcept nogil
        void (*ud_variances)(
            const double *columns, const double *diagonal, Py_ssize_t n, Py_ssize_t stride,
            const double *rows, Py_ssize_t k, const double *inverse_scales, double *work,
            double *out
        ) noexcept nogil
        # This updates the R of a QR factorisation by Householder reflections. The FOLDED_ROWS new
        # rows are the columns of `block`, which is overwritten.
        void (*fold_rows)(
            double *triangle, Py_ssize_t n, Py_ssize_t stride, double *block
        ) noexcept nogil
        # This counts the nonzero entries of an unpadded row, and sums their gaps from the origins
        # and the squares of those. It returns whether any entry's gap is beyond its limit in size.
        int (*count_features)(
            const double *x, Py_ssize_t n, const double *origins, const double *limits,
            double *counts, double *sums, double *squares
        ) noexcept nogil
        # This adds sign left^T right to out. Both have k rows, of 8 in left and of n in right.
        void (*add_cross)(
            const double *left, Py_ssize_t left_stride, const double *right,
            Py_ssize_t right_stride, Py_ssize_t k, Py_ssize_t n, double sign, double *out,
            Py_ssize_t stride
        ) noexcept nogil
        # This sets out = left right. Only right, with n rows of m, is padded. Equal rows of left
        # give exactly equal rows of out.
        void (*product)(
            const double *left, Py_ssize_t k, Py_ssize_t n, Py_ssize_t stride, const double *right,
            Py_ssize_t m, double *out
        ) noexcept nogil
        void (*upper_product)(  # This is quicker where right is upper triangular.
            const double *left, Py_ssize_t k, Py_ssize_t n, Py_ssize_t stride, const double *right,
            Py_ssize_t m, double *out
        ) noexcept nogil
        # In each of 16 columns, this finds the row whose entry plus shift is highest. A tie is -1.
        void (*lane_argmax)(
            const double *rows, Py_ssize_t k, Py_ssize_t stride, const double *shifts,
            Py_ssize_t *out
        ) noexcept nogil

        # This adds rate (points - x)^2 to out or, if they are unordered, rate where they differ.
        void (*add_squares)(
            const double *points, Py_ssize_t n, double x, double rate, int unordered, double *out
        ) noexcept nogil
        # Squared distances become level + height times the Matern 5/2 correlation, and `slopes`
        # -2 times the derivative of that in the squared distance.
        void (*matern)(
            double *squares, Py_ssize_t n, double height, double level, double *slopes
        ) noexcept nogil

        # This sets out = (x - means) * inverses, with no padding. It returns whether any entry is
        # NaN or beyond the limit in size.
        int (*standardise)(
            const double *x, Py_ssize_t n, const double *means, const double *inverses,
            float limit, float *out
        ) noexcept nogil


cdef Kernels kernels  # These are compiled for the instruction set chosen at import.
