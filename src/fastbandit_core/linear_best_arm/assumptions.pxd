from fastbandit_core.linear_best_arm.glr cimport LinearGLR


cdef enum Doubt:
    NO_DOUBT
    SOME_DOUBT  # too few rewards to judge by, or a suspicion that more of them may clear
    MISFIT      # too plain for chance


# Whether the rewards lie about the fit as sigma says. Every arm has one, and there is no ridge.
cdef Doubt doubt(LinearGLR fit) noexcept nogil
