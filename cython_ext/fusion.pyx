# Cumulative sums of evidence (Page's test), one for each signal.


@cython.final
cdef class Accumulator:
    """Turns signals into evidence that builds up over time. See `_api.pyi`."""

    cdef readonly object evidence
    cdef double[::1] typical, span, strongest, total, level, evidence_data
    cdef double patience_s, ceiling, recovery, hint

    def __cinit__(
        self, typical, limit, strongest, double patience_s, double ceiling, double recovery,
        double hint,
    ):
        self.typical = shaped("typical", typical, (len(typical),)).copy()
        span = shaped("limit", limit, (len(typical),)) - typical
        if (span <= 0).any():
            raise ValueError("each limit must be above its typical value")
        self.span = span
        self.total, self.level = np.zeros_like(span), np.zeros_like(span)
        self.evidence_data = self.evidence = np.zeros_like(span)
        self.strongest = shaped("strongest", strongest, (len(typical),)).copy()
        self.patience_s, self.ceiling = patience_s, ceiling
        self.recovery, self.hint = recovery, hint

    def clear(self):
        self.total[:] = 0
        self.level[:] = 0
        self.evidence_data[:] = 0

    def add(self, const double[::1] values, double dt):
        """Take in one tick's values, and return the highest evidence."""
        if values.shape[0] != self.span.shape[0]:
            raise ValueError("needs a value for each signal")
        return self.accumulate(&values[0], dt)

    def peaks(self, const double[:, ::1] values, const double[::1] dt):
        """Take in many ticks, and return the highest evidence that each signal reached."""
        if values.shape[1] != self.span.shape[0] or values.shape[0] != dt.shape[0]:
            raise ValueError("needs a value for each signal and tick")
        cdef double[::1] peaks = np.zeros(values.shape[1])
        cdef Py_ssize_t tick, i
        with nogil:
            for tick in range(values.shape[0]):
                self.accumulate(&values[tick, 0], dt[tick])
                for i in range(values.shape[1]):
                    peaks[i] = max(peaks[i], self.evidence_data[i])
        return np.asarray(peaks)

    cdef double accumulate(self, const double* values, double dt) noexcept nogil:
        cdef double u, change, highest = 0, step = dt / self.patience_s
        cdef double smoothing = min(3 * step, 1.0)
        cdef Py_ssize_t i
        for i in range(self.span.shape[0]):
            u = (values[i] - self.typical[i]) / self.span[i]
            u = min(u, self.strongest[i]) if u > 0 else 0  # NaN counts as typical
            change = u - 1 if u > 1 else (u - 1) * self.recovery
            self.total[i] = min(max(self.total[i] + step * change, 0.0), self.ceiling)
            self.level[i] += smoothing * (min(u, 1.0) - self.level[i])
            self.evidence_data[i] = self.total[i] + self.hint * self.level[i]
            highest = max(highest, self.evidence_data[i])
        return highest
