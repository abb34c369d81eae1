"""An offer of PerArm's arms in one context."""

from libc.math cimport INFINITY, isfinite

from fastbandit_core.finite.quadrature cimport chances_best


cdef class ArmBallot(Ballot):
    cdef void score(self, Rng *rng) noexcept:
        score_arms(self.members, &self.offer, rng, &self.scores[0])

    cdef bint integrate(self, double[::1] out) except -1:
        """The arms' scores are independent. Where they are normal, quadrature gives the chances."""
        cdef NormalPosterior laws = self.laws
        cdef LinearAgent member
        cdef double least = INFINITY, greatest = 0
        cdef Py_ssize_t i, arm
        for i in range(self.n):
            arm = self.offer.available[i]
            member = <LinearAgent> self.members[arm]
            member.posterior.predict(self.offer.features, 1, &laws.centres[arm])
            laws.deviations[arm] = member.posterior.deviation(self.offer.features)
            laws.deviations[arm] *= member.posterior.spread()
            if not isfinite(laws.centres[arm] + laws.deviations[arm]):
                return False
            least, greatest = min(least, laws.deviations[arm]), max(greatest, laws.deviations[arm])
        if least == greatest == 0:  # a context of zeros
            self.draws = False
            return True
        if least <= 1e-10 * greatest:  # not normal, or too narrow for the quadrature to see
            return False
        chances_best(laws, self.offer.available, self.n, 1, &out[0])
        return True
