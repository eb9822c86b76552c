# How much of a vehicle's path a map of lanes leaves unexplained (McKee, 2024).

cdef enum:
    SAMPLES = 9  # in one value of the information
    WINDOW = 50  # of those values, over the past and the future together
    SEGMENT = 6  # floats: its start, its direction, its length, and 1 over its half width

cdef float SAMPLE_S = 0.1
cdef float HEADING_RAD = 0.436  # 25 degrees
# Past samples in each of the paper's five windows.
cdef int[5] PAST = [WINDOW, 0, 3 * WINDOW // 5, WINDOW // 2, 2 * WINDOW // 5]


@cython.final
cdef class LaneInformation(Stateful):
    """Segments of lanes lie across the vector lanes. See `_api.pyi`."""

    cdef readonly object bits, history
    cdef readonly float tracking_error, half_width
    cdef readonly bint opposed

    cdef Arena arena
    cdef int size
    cdef vf* table
    cdef vf* misfits
    cdef vf* offsets
    cdef double[::1] bit_data, past  # the latest likelihoods, newest first; then the time owed
    cdef double complex direction, gain
    cdef double delay_s

    def __cinit__(self, segments, double gain=1, double delay_s=0):
        segments = shaped("segments", segments, (len(segments), 5))
        step, width = segments[:, 2:4] - segments[:, :2], segments[:, 4:]
        length = np.hypot(*step.T)[:, None]
        if not (len(segments) and (length > 0).all() and (width > 0).all() and delay_s >= 0):
            raise ValueError("needs a segment, each with a length and a width")
        self.arena = arena = Arena()
        self.size, self.gain, self.delay_s = len(segments), gain, delay_s
        self.table = arena.table(np.hstack([segments[:, :2], step / length, length, 2 / width]))
        self.misfits = arena.vectors(groups_of(self.size))
        self.offsets = arena.vectors(groups_of(self.size))
        self.bit_data = self.bits = np.zeros(5)
        self.past = self.history = np.r_[np.ones(WINDOW + SAMPLES - 1), 0]

    def save(self):
        return [np.r_[self.history, self.bits, self.tracking_error, self.half_width, self.opposed]]

    def load(self, saved):
        cdef Py_ssize_t size = len(self.history)
        values = shaped_loosely(saved, (1, size + len(self.bits) + 3))[0]
        if not fabs(values[size - 1]) <= SAMPLE_S:
            raise ValueError("the saved state owes an impossible time")
        self.history[:], self.bits[:], results = np.split(values, [size, size + len(self.bits)])
        self.tracking_error, self.half_width, self.opposed = results

    def step(
        self, double dt, double complex position, double complex velocity,
        double complex direction, double complex command,
    ):
        cdef int best, nearest
        cdef double complex way
        with nogil:
            self.direction = direction
            self.score(position)
            best, nearest = self.least(self.misfits), self.least(self.offsets)
            self.half_width = 1 / self.cell(nearest, 5)
            self.tracking_error = sqrt((<float*>self.offsets)[nearest]) * self.half_width
            way = self.cell(nearest, 2) + 1j * self.cell(nearest, 3)
            self.opposed = (direction * way.conjugate()).real < -0.5
            self.remember(dt, exp(-0.5 * (<float*>self.misfits)[best]))
            self.average(best, position, velocity, command)

    cdef inline float cell(self, int segment, int column) noexcept nogil:
        return (<float*>(self.table + segment // SLOTS * SEGMENT + column))[segment % SLOTS]

    cdef inline int least(self, const vf* values) noexcept nogil:
        cdef vf highest = splat(-INFINITY)
        cdef int k
        for k in range(groups_of(self.size)):
            highest = vmax(-values[k], highest)
        cdef float lowest = -vhighest(highest)
        k = 0
        while k + 1 < self.size and (<const float*>values)[k] > lowest:
            k += 1
        return k

    cdef inline void score(self, double complex position) noexcept nogil:
        """Each segment's squared offset, and that plus its squared heading error, in sigmas."""
        cdef vf x = splat(clipped(position.real)), y = splat(clipped(position.imag))
        cdef vf east = splat(self.direction.real), north = splat(self.direction.imag)
        cdef vf moving = splat(hypot(self.direction.real, self.direction.imag)), along, across
        cdef const vf* s
        cdef int k
        for k in range(groups_of(self.size)):
            s = self.table + k * SEGMENT
            along = (x - s[0]) * s[2] + (y - s[1]) * s[3]
            across = (y - s[1]) * s[2] - (x - s[0]) * s[3]
            along = vmax(vmax(-along, along - s[4]), splat(0))
            self.offsets[k] = (along * along + across * across) * s[5] * s[5]
            # 2 (1 - cos) is the squared angle, to second order.
            along = moving - east * s[2] - north * s[3]
            self.misfits[k] = self.offsets[k] + along * splat(2 / (HEADING_RAD * HEADING_RAD))

    cdef inline void remember(self, double dt, double likelihood) noexcept nogil:
        """Sample at the paper's 10 Hz, whatever the rate of the ticks."""
        cdef int last = WINDOW + SAMPLES - 1
        self.past[last] += min(dt, last * SAMPLE_S) if dt > 0 else 0
        while self.past[last] > SAMPLE_S / 2:
            memmove(&self.past[1], &self.past[0], (last - 1) * sizeof(double))
            self.past[0] = likelihood
            self.past[last] -= SAMPLE_S
        self.past[0] = likelihood

    cdef inline void average(
        self, int lane, double complex position, double complex velocity, double complex command
    ) noexcept nogil:
        """Roll the vehicle's model forward along its lane, and average each window (10)."""
        cdef double complex back = self.cell(lane, 2) - 1j * self.cell(lane, 3)
        cdef double complex start = self.cell(lane, 0) + 1j * self.cell(lane, 1)
        cdef double complex later = self.gain * command if isfinite(command.real) else velocity
        cdef double across = ((position - start) * back).imag, scale = self.cell(lane, 5)
        cdef double misfit = (<float*>self.misfits)[lane] - (across * scale) ** 2
        cdef double moving = hypot(self.direction.real, self.direction.imag), turned = misfit
        cdef double reactive[WINDOW + 1]
        cdef double predictive[WINDOW + 1]
        cdef double recent = 0, error
        cdef int i, past
        velocity, later = velocity * back, later * back
        if later != velocity and later != 0:
            error = later.real / hypot(later.real, later.imag)
            error = (self.direction * back).real - moving * error
            turned += error * 2 / (HEADING_RAD * HEADING_RAD)
        for i in range(SAMPLES - 1):
            recent += self.past[i]
        reactive[0] = predictive[0] = 0
        for i in range(WINDOW):
            recent += self.past[i + SAMPLES - 1]
            reactive[i + 1] = reactive[i] + 1 - recent / SAMPLES
            recent -= self.past[i]
            if i * SAMPLE_S >= self.delay_s:
                velocity, misfit = later, turned
            across += velocity.imag * SAMPLE_S
            error = max(misfit + (across * scale) ** 2, 0.0)
            predictive[i + 1] = predictive[i] + 1 - exp(-0.5 * error)
        for i in range(5):
            past = PAST[i]
            error = reactive[past] / max(past, 1)
            error += predictive[WINDOW - past] / max(WINDOW - past, 1)
            self.bit_data[i] = log2(SAMPLES) * error / (2 if 0 < past < WINDOW else 1)
