# Channels: their means between ticks, and how far each is from what the others predict.

cdef double[3] BANK_S = [0.3, 1.0, 3.0]  # time constants of the low-pass filters
cdef double ACTIVITY_S = 3.0
cdef double ERROR_S = 0.5  # the signed error is smoothed over this long
cdef double SETTLE_S = 6.0  # errors fade in after a gap, while the slow filters catch up
cdef double FORGOTTEN_S = 15.0  # after which the slowest filter's start has faded to under 1%
cdef double WARM_S = 2.5  # of silence after a gap
cdef double WILD = 50, GLITCH_S = 0.35  # so many standard deviations, so briefly, are ignored
# A channel is clipped to so many standard deviations. The slow filters take in less, so that they
# don't remember an event for long after it is over.
cdef double FARTHEST = 20
cdef double[3] FARTHEST_FILTERED = [FARTHEST, 4, 4]


cdef inline double wrapped(double angle) noexcept nogil:
    return remainder(angle, 2 * M_PI)


cdef inline double within(double value, double size) noexcept nogil:
    return min(max(value, -size), size)


cdef inline double gain(double dt, double time_constant) noexcept nogil:
    return -expm1(-dt / time_constant)


@cython.final
cdef class ChannelMeans(Stateful):
    """The mean of each channel over the time since the last tick. See `_api.pyi`."""

    cdef readonly object values
    cdef double[::1] radians, stale_s, held, held_t, total, span, counted_t, value_data

    def __cinit__(self, radians, stale_s):
        self.radians = shaped("radians", radians, (len(radians),)).copy()
        self.stale_s = shaped("stale_s", stale_s, (len(radians),)).copy()
        self.held, self.held_t, self.total, self.span, self.counted_t, self.values = np.zeros(
            (6, len(radians))
        )
        self.value_data = self.values
        self.clear()

    cdef tuple memory(self):
        return self.held, self.held_t, self.total, self.span, self.counted_t, self.values

    def clear(self):
        self.held_t[:] = -INFINITY

    @cython.boundscheck(True)
    def add(self, double t, tuple channels, tuple values):
        cdef Py_ssize_t i, at
        cdef double value
        for i in range(min(len(channels), len(values))):
            at, value = channels[i], values[i]
            if at < 0 or not (fabs(value) < 1e100 and t >= self.held_t[at]):
                continue
            if self.radians[at]:
                value = wrapped(value * self.radians[at])
            if t - self.held_t[at] > self.stale_s[at]:
                self.total[at], self.span[at], self.counted_t[at] = 0, 0, t
            else:
                self.count(at, t)
                if self.radians[at]:
                    value = self.held[at] + wrapped(value - self.held[at])
            self.held[at], self.held_t[at] = value, t

    def tick(self, double t):
        cdef Py_ssize_t i
        for i in range(self.held.shape[0]):
            self.count(i, t)
            self.value_data[i] = self.total[i] / self.span[i] if self.span[i] else self.held[i]
            self.total[i] = self.span[i] = 0
            if not t - self.held_t[i] <= self.stale_s[i]:
                self.value_data[i] = NAN

    cdef inline void count(self, Py_ssize_t i, double until) noexcept nogil:
        """Weigh by time, not by sample, so that it does not matter where the ticks fall."""
        cdef double span = until - self.counted_t[i]
        if span > 0:
            self.total[i] += span * self.held[i]
            self.span[i] += span
            self.counted_t[i] = until


@cython.final
cdef class ChannelRegression(Stateful):
    """Predicts each channel from the recent past of others. See `_api.pyi`."""

    cdef readonly object raw, inputs, activity, errors, values, states
    cdef int n
    cdef double[::1] kind, centre, mean, spread, usual, least, last, rate, own_age, wild_s
    cdef double[::1] raw_data, input_data, activity_data, error_data, value_data
    cdef double[:, ::1] W, V, needs, state_data

    def __cinit__(self, *, kind, centre, mean, spread, usual, W, V, least, needs):
        self.n = n = len(kind)

        def table(name, values, *shape):
            return shaped(name, values, shape).copy()

        self.kind, self.centre = table("kind", kind, n), table("centre", centre, n)
        self.mean, self.spread = table("mean", mean, n), table("spread", spread, n)
        self.usual, self.least = table("usual", usual, 2 * n), table("least", least, n)
        self.W, self.V = table("W", W, n, 5 * n + 1), table("V", V, n, 2 * n + 1)
        self.needs = table("needs", needs, n, n)
        if not n or min(np.min(spread), np.min(least)) <= 0:
            raise ValueError("needs a channel, and a positive spread and least error for each")
        self.last, self.rate, self.own_age, self.wild_s = np.zeros((4, n))
        self.raw_data = self.raw = np.full(n, NAN)
        self.input_data = self.inputs = np.ones(5 * n + 1)
        self.activity_data = self.activity = np.ones(2 * n + 1)
        self.error_data = self.errors = np.zeros(n)
        self.value_data = self.values = np.zeros(n)
        self.state_data = self.states = np.zeros((n, 2))

    cdef tuple memory(self):
        return (
            self.last, self.rate, self.own_age, self.wild_s,
            self.raw, self.inputs, self.activity, self.errors, self.values, self.states,
        )

    def step(self, double dt):
        with nogil:
            self.advance(dt)

    def run(self, const double[:, ::1] raw, const double[::1] dt):
        if raw.shape[1] != self.n or raw.shape[0] != dt.shape[0]:
            raise ValueError("needs a value for each channel and tick")
        names = ("inputs", "activity", "errors", "values", "states")
        history = {name: np.empty((len(dt), *getattr(self, name).shape)) for name in names}
        for tick in range(len(dt)):
            self.raw_data[:] = raw[tick]
            self.advance(dt[tick])
            for name in names:
                history[name][tick] = getattr(self, name)
        return history

    cdef void advance(self, double dt) noexcept nogil:
        cdef double gains[4]
        cdef int i
        if not dt > 0:
            return
        for i in range(3):
            gains[i] = gain(dt, BANK_S[i])
        gains[3] = gain(dt, ACTIVITY_S)
        for i in range(self.n):
            self.filter(i, dt, gains)
        gains[0] = gain(dt, ERROR_S)
        for i in range(self.n):
            self.judge(i, dt, gains[0])

    cdef inline void filter(self, int i, double dt, const double* gains) noexcept nogil:
        """Bring one channel's standardised value, low-pass filters and activity up to date."""
        cdef double change, x = self.raw_data[i]
        cdef double* inputs = &self.input_data[5 * i]
        cdef double* activity = &self.activity_data[2 * i]
        cdef bint here = isfinite(x), running = here and self.own_age[i] > 0
        cdef int j
        self.own_age[i] = self.own_age[i] + dt if here else 0
        if self.kind[i] == 2:
            x = wrapped(x - self.last[i]) / dt
            x = self.rate[i] = self.rate[i] + gains[0] * (x - self.rate[i]) if running else 0
        elif self.kind[i] == 1:
            x = wrapped(x - self.centre[i])
        self.last[i] = self.raw_data[i]
        x = (x - self.mean[i]) / self.spread[i] if here else 0
        self.wild_s[i] = self.wild_s[i] + dt if fabs(x) > WILD else 0
        x = inputs[0] if 0 < self.wild_s[i] <= GLITCH_S else within(x, FARTHEST)
        inputs[0] = x
        for j in range(3):
            change = within(x, FARTHEST_FILTERED[j]) - inputs[1 + j]
            inputs[1 + j] += gains[j] * change if running else change
        inputs[4] = fabs(inputs[1])
        if running:
            activity[0] += gains[3] * (fabs(x - inputs[1]) - activity[0])
            activity[1] += gains[3] * (fabs(x) - activity[1])
        else:
            activity[0], activity[1] = self.usual[2 * i], self.usual[2 * i + 1]
        self.state_data[i, 0] = x if here else NAN
        self.state_data[i, 1] = (x - inputs[1]) / BANK_S[0] if here else NAN

    cdef inline void judge(self, int i, double dt, double smoothing) noexcept nogil:
        """One channel's smoothed error, over the error that is usual at this much activity."""
        cdef double age = self.own_age[i], error = self.input_data[5 * i], expected = 0
        cdef double unsettled = 0
        cdef int j, k
        error -= self.W[i, 5 * self.n]
        for j in range(self.n):
            if self.needs[i, j]:
                age = min(age, self.own_age[j])
                for k in range(5 * j, 5 * j + 5):
                    error -= self.W[i, k] * self.input_data[k]
                if self.own_age[j] < FORGOTTEN_S:
                    unsettled += self.start_variance(i, j)
        for j in range(2 * self.n + 1):
            expected += self.V[i, j] * self.activity_data[j]
        error = self.error_data[i] + smoothing * (error * gain(age, SETTLE_S) - self.error_data[i])
        self.error_data[i] = error if age > dt else 0
        expected = max(expected, self.least[i])
        if unsettled:
            expected = sqrt(expected * expected + unsettled * gain(age, SETTLE_S) ** 2)
        self.value_data[i] = fabs(error) / expected if age > WARM_S else NAN

    cdef inline double start_variance(self, int i, int j) noexcept nogil:
        """What channel j's filters add to the error of channel i, as they missed its past.

        They start at its present value. The fastest usually differs from that by the channel's
        roughness, and the others by more, as for a random walk.
        """
        cdef double share, total = 0
        cdef int k
        for k in range(3):
            share = self.W[i, 5 * j + 1 + k] * (1 - gain(self.own_age[j], BANK_S[k]))
            total += share * share * BANK_S[k] / BANK_S[0]
        return total * self.usual[2 * j] * self.usual[2 * j]
