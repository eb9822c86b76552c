# Cumulative sums of evidence (Page's test), for each signal on each time scale.


@cython.final
cdef class Cusum(Stateful):
    """Turns signals into evidence that builds up over time. See `_api.pyi`."""

    cdef readonly object evidence, held
    cdef double[::1] typical, span, strongest, level, evidence_data, held_data
    cdef double[:, ::1] tiers, total
    cdef double ceiling, hint, hint_s

    def __cinit__(
        self, typical, limit, strongest, tiers, double ceiling, double hint, double hint_s
    ):
        shape = (len(typical),)
        self.strongest = shaped("strongest", strongest, shape).copy()
        self.tiers = shaped("tiers", tiers, (len(tiers), 4)).copy()
        self.level, self.total = np.zeros(shape), np.zeros((len(tiers), *shape))
        self.set_limits(typical, limit)
        self.evidence_data = self.evidence = np.zeros(shape)
        self.held_data = self.held = np.zeros(shape)
        self.ceiling, self.hint, self.hint_s = ceiling, hint, hint_s

    cdef tuple memory(self):
        return self.typical, self.span, self.level, self.total, self.evidence

    def set_limits(self, typical, limit):
        shape = (self.level.shape[0],)
        span = shaped("limit", limit, shape) - shaped("typical", typical, shape)
        if (span <= 0).any():
            raise ValueError("each limit must be above its typical value")
        self.typical, self.span = np.array(typical, float), span

    def clear(self):
        self.total[:, :] = 0
        self.level[:] = 0
        self.evidence_data[:] = 0

    def add(self, list values, double dt):
        if len(values) != self.span.shape[0]:
            raise ValueError("needs a value for each signal")
        cdef double highest = 0
        cdef Py_ssize_t i
        for i in range(len(values)):
            highest = max(highest, self.accumulate(i, values[i], dt))
        return highest

    def peaks(self, const double[:, ::1] values, double dt):
        if values.shape[1] != self.span.shape[0]:
            raise ValueError("needs a value for each signal")
        cdef double[::1] peaks = np.zeros(values.shape[1])
        cdef Py_ssize_t tick, i
        with nogil:
            for tick in range(values.shape[0]):
                for i in range(values.shape[1]):
                    peaks[i] = max(peaks[i], self.accumulate(i, values[tick, i], dt))
        return np.asarray(peaks)

    cdef inline double accumulate(self, Py_ssize_t i, double value, double dt) noexcept nogil:
        cdef double excess, total, most = 0, u = (value - self.typical[i]) / self.span[i]
        cdef const double* tier
        cdef Py_ssize_t k
        if u != u and self.held_data[i]:
            return self.evidence_data[i]
        u = min(u, self.strongest[i]) if u > 0 else 0  # NaN counts as typical
        for k in range(self.tiers.shape[0]):
            tier = &self.tiers[k, 0]
            excess = min(u, tier[1]) - tier[0]
            total = self.total[k, i] + dt * excess * (tier[2] if excess > 0 else tier[3])
            self.total[k, i] = min(max(total, 0.0), self.ceiling)
            most = max(most, self.total[k, i])
        self.level[i] += min(dt / self.hint_s, 1.0) * (min(u, 1.0) - self.level[i])
        self.evidence_data[i] = most + self.hint * self.level[i]
        return self.evidence_data[i]
