from libc.stdint cimport uint64_t


cdef extern from "fastbandit_kernels.h" nogil:
    enum:
        STREAMS
        BLOCK
        FOLDED_ROWS
        FAR

    ctypedef struct Generators:
        uint64_t words[4][STREAMS]

    ctypedef struct GammaTrials:
        double normals[BLOCK]
        double uniforms[BLOCK]
        double sure_offsets[BLOCK]

    ctypedef struct Kernels:
        void (*uniforms)(Generators *generators, double *out) noexcept nogil
        void (*exponentials)(Generators *generators, double *out) noexcept nogil
        void (*normals)(Generators *generators, double *out) noexcept nogil
        void (*gamma_trials)(Generators *generators, GammaTrials *out) noexcept nogil
        void (*exps)(double *x, Py_ssize_t n) noexcept nogil  # in place

        # Matrices have k rows of n. out = rows w, for rows that need no padding.
        void (*row_dots)(
            const double *rows, Py_ssize_t k, Py_ssize_t n, const double *w, double *out
        ) noexcept nogil
        # The same for a table of floats or doubles, stored by row or, if k >= 8, by column.
        void (*table_dots)(
            const void *table, bint single, bint by_column, Py_ssize_t k, Py_ssize_t n,
            const double *w, double *out
        ) noexcept nogil
        void (*row_squares)(
            const double *rows, Py_ssize_t k, Py_ssize_t n, double *out
        ) noexcept nogil
        # out += rows^T w, and rows += left right^T.
        void (*add_rows)(
            const double *rows, Py_ssize_t k, Py_ssize_t n, const double *w, double *out
        ) noexcept nogil
        void (*add_outer)(
            double *rows, Py_ssize_t k, Py_ssize_t n, const double *left, const double *right
        ) noexcept nogil
        int (*all_within)(const double *x, Py_ssize_t n, double limit) noexcept nogil
        # The first largest entry, and how many equal it; -1 if any entry is not finite.
        Py_ssize_t (*find_top)(const double *x, Py_ssize_t n, Py_ssize_t *ties) noexcept nogil
        # See UDCovariance. The update returns the variance of y; the draw overwrites its normals z.
        double (*factor_update)(
            double *columns, double *diagonal, Py_ssize_t n, Py_ssize_t stride,
            const double *x, double noise, double *gain
        ) noexcept nogil
        void (*factor_draw)(
            const double *columns, const double *diagonal, Py_ssize_t n, Py_ssize_t stride,
            double *z, double *out
        ) noexcept nogil
        # Set out = x gauge, and return out . w.
        double (*gauged_dot)(
            const double *x, const double *gauge, const double *w, Py_ssize_t n, double *out
        ) noexcept nogil
        double (*factor_variance)(
            const double *columns, const double *diagonal, Py_ssize_t n, Py_ssize_t stride,
            const double *x
        ) noexcept nogil
        void (*factor_variances)(
            const double *columns, const double *diagonal, Py_ssize_t n, Py_ssize_t stride,
            const double *rows, Py_ssize_t k, const double *gauge, double *work, double *out
        ) noexcept nogil
        # Make the triangle that of its own rows and the FOLDED_ROWS columns of `block`.
        void (*fold_rows)(
            double *triangle, Py_ssize_t n, Py_ssize_t stride, double *block
        ) noexcept nogil
        # See Scales. Returns how many entries are not zero; "far" is over FAR units.
        Py_ssize_t (*count_row)(
            const double *x, Py_ssize_t n, const double *gauge, double *squares, double *counts,
            int *is_far
        ) noexcept nogil
        # out += sign left^T right, for k rows of 8 in left and of n, a multiple of 8, in right.
        void (*add_cross)(
            const double *left, Py_ssize_t left_stride, const double *right,
            Py_ssize_t right_stride, Py_ssize_t k, Py_ssize_t n, double sign, double *out,
            Py_ssize_t stride
        ) noexcept nogil
        # out = left right, for a right of n rows of m, a multiple of 8. Equal rows stay equal.
        void (*product)(
            const double *left, Py_ssize_t k, Py_ssize_t n, Py_ssize_t stride, const double *right,
            Py_ssize_t m, double *out
        ) noexcept nogil
        void (*upper_product)(  # the same, where right is zero below its diagonal
            const double *left, Py_ssize_t k, Py_ssize_t n, Py_ssize_t stride, const double *right,
            Py_ssize_t m, double *out
        ) noexcept nogil
        # For each of 16 columns, the row whose entry plus its shift is greatest; -1 for a tie.
        void (*lane_tops)(
            const double *rows, Py_ssize_t k, Py_ssize_t stride, const double *shifts,
            Py_ssize_t *out
        ) noexcept nogil

        # out += rate (places - x)^2, or if unordered, rate where the two differ. All are padded.
        void (*add_squares)(
            const double *places, Py_ssize_t n, double x, double rate, int unordered, double *out
        ) noexcept nogil
        # Squared distances become level + height times the Matern 5/2 correlation, and `slopes`
        # -2 times the derivative of that in the square. Both are padded.
        void (*matern)(
            double *squares, Py_ssize_t n, double height, double level, double *slopes
        ) noexcept nogil

        # out = (x - means) inverses. Returns whether any entry is NaN or beyond the reach.
        int (*standardise)(
            const double *x, Py_ssize_t n, const double *means, const double *inverses,
            float reach, float *out
        ) noexcept nogil


cdef Kernels kernels  # those of the instruction set chosen at import
