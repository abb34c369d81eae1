from fastbandit_core.linear.action_distribution cimport ActionDistribution
from fastbandit_core.base.features cimport Rows
from fastbandit_core.linear.scorer cimport Scorer


cdef class RowBallot(ActionDistribution):
    cdef Scorer agent
    cdef const double *rows  # of the options on offer; they may not have been checked
    cdef bint scattered      # or else of all options, until `gather`
    cdef object given        # the features as the user gave them
    cdef object held         # owns the rows

    cdef offer(self, Scorer agent, given, Rows rows)  # after `open`
    cdef gather(self)
