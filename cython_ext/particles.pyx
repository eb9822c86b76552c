# The particles of the route filter, and a generation of them.
#
# Rare moves, such as leaving the route, must be weighed at every step, which random draws would
# miss. So each particle has all its children, those in one discrete state are merged, and the
# lightest are dropped.

cdef enum:
    FOLLOWING, AGAINST, FREE  # regimes; the first two are also the graph's FORWARD and BACKWARD
    WHOLE_NUMBERS = 4  # at the start of a particle
    BRIEFLY = 8  # steps off the graph, after which no order is expected
    LONG_AGO = 1000  # steps


cdef struct Particle:
    int32_t node  # -1 where there is none yet
    int32_t regime
    int32_t steps  # since it left the graph, or joined it
    int32_t due  # the node that it should be at, after joining the graph out of order; or -1
    double weight  # its logarithm
    double complex place  # of the vehicle, in the route's coordinates
    double complex rotation  # from the odometry's
    double xx, xy, yy, xa, ya, aa  # covariance of the place and the rotation's angle
    double slack  # the part of that across the route, as it was when last on it
    double complex glitch  # by how much the odometry is taken to have jumped astray
    double glitch_up
    double glitch_s  # for how long, or 0 while the odometry is trusted


cdef inline double log_sum(double a, double b) noexcept nogil:
    return max(a, b) + log1p(exp(-fabs(a - b))) if min(a, b) > -INFINITY else max(a, b)


cdef inline double glitch_size(const Particle* p) noexcept nogil:
    """Its square."""
    return squared(p.glitch) + p.glitch_up ** 2


cdef inline double variance_along(const Particle* p, double complex way) noexcept nogil:
    cdef double sum_ = way.real * (p.xx * way.real + 2 * p.xy * way.imag) + p.yy * way.imag ** 2
    return sum_ if sum_ > 0 else 0  # which rounding can spoil, after a wild step


cdef inline void widen(Particle* p, double complex way, double along, double across) noexcept nogil:
    p.xx += along * way.real * way.real + across * way.imag * way.imag
    p.yy += along * way.imag * way.imag + across * way.real * way.real
    p.xy += (along - across) * way.real * way.imag


cdef inline void lever(Particle* p, double complex step) noexcept nogil:
    """An error in the angle becomes one in the place, over a step."""
    cdef double x = -step.imag, y = step.real
    p.xx += x * (2 * p.xa + x * p.aa)
    p.yy += y * (2 * p.ya + y * p.aa)
    p.xy += x * p.ya + y * p.xa + x * y * p.aa
    p.xa += x * p.aa
    p.ya += y * p.aa


cdef inline double complex correct(
    Particle* p, double complex normal, double error, double noise
) noexcept nogil:
    """The Kalman update by a distance along `normal`. Return how far the place moved."""
    cdef double x = p.xx * normal.real + p.xy * normal.imag
    cdef double y = p.xy * normal.real + p.yy * normal.imag
    cdef double a = p.xa * normal.real + p.ya * normal.imag
    cdef double S = x * normal.real + y * normal.imag + noise
    cdef double complex moved = vector(x * error / S, y * error / S)
    p.place = p.place + moved
    if a:
        p.rotation = p.rotation * turned(a * error / S)
    p.xx, p.xy, p.yy = p.xx - x * x / S, p.xy - x * y / S, p.yy - y * y / S
    p.xa, p.ya, p.aa = p.xa - x * a / S, p.ya - y * a / S, max(p.aa - a * a / S, 0.0)
    return moved


cdef inline uint32_t state_of(const Particle* p) noexcept nogil:
    return <uint32_t>(p.node + 1) * 8 + p.regime * 2 + (p.glitch_s > 0)


@cython.final
cdef class Generation:
    """At most one particle for each node, regime and trust."""

    cdef Arena arena
    cdef object rows
    cdef Particle* items
    cdef int32_t* slots  # a hash table of each item's number plus one
    cdef int32_t* slot_of
    cdef double* heaviest  # of the particles that were merged into each item
    cdef int size, capacity

    def __cinit__(self, int capacity):
        """`capacity` is a power of two."""
        self.arena, self.capacity = Arena(), capacity
        self.items = <Particle*>self.arena.take(capacity * sizeof(Particle))
        self.rows = self.arena.last(np.float64).reshape(capacity, -1)
        self.slots = <int32_t*>self.arena.take(2 * capacity * sizeof(int32_t))
        self.slot_of = <int32_t*>self.arena.take(capacity * sizeof(int32_t))
        self.heaviest = <double*>self.arena.take(capacity * sizeof(double))

    cdef inline void take_over(self, Generation other) noexcept nogil:
        memcpy(self.items, other.items, other.size * sizeof(Particle))
        self.size, other.size = other.size, 0

    cdef inline void add(self, const Particle* p) noexcept nogil:
        """Merged particles add up their weights, and go on with the heavier one's Gaussian."""
        cdef uint32_t state = state_of(p), mask = 2 * self.capacity - 1
        cdef uint32_t slot = (state * 0x9E3779B9U >> 12) & mask
        cdef double weight
        cdef int i
        if not p.weight > -INFINITY:
            return
        while self.slots[slot] and state_of(self.items + self.slots[slot] - 1) != state:
            slot = (slot + 1) & mask
        if self.slots[slot]:
            i = self.slots[slot] - 1
            weight = log_sum(self.items[i].weight, p.weight)
            if p.weight > self.heaviest[i]:
                self.items[i], self.heaviest[i] = p[0], p.weight
            self.items[i].weight = weight
        elif self.size < self.capacity:
            i, self.size = self.size, self.size + 1
            self.items[i], self.heaviest[i] = p[0], p.weight
            self.slots[slot], self.slot_of[i] = i + 1, slot

    cdef inline double total(self) noexcept nogil:
        cdef double sum_ = 0, best = self.items[self.best()].weight
        cdef int i
        for i in range(self.size):
            sum_ += exp(self.items[i].weight - best)
        return best + log(sum_) if self.size else -INFINITY

    cdef inline int best(self) noexcept nogil:
        cdef int i, best = 0
        for i in range(self.size):
            if self.items[i].weight > self.items[best].weight:
                best = i
        return best

    cdef void close(self, double total, double least, int most) noexcept nogil:
        """Divide the weights by `total`, and keep up to `most` of those above `least`."""
        cdef int i, count
        for i in range(self.size):
            self.slots[self.slot_of[i]] = 0
            self.items[i].weight -= total
        while True:
            count = 0
            for i in range(self.size):
                if self.items[i].weight >= least:
                    self.items[count] = self.items[i]
                    count += 1
            self.size, least = count, least + 0.5
            if count <= most:
                return

    cdef list save(self):
        rows = self.rows[:self.size]
        return [rows.view(np.int32)[:, :WHOLE_NUMBERS].copy(), rows[:, WHOLE_NUMBERS // 2:].copy()]

    cdef load(self, whole, real, int nodes):
        size = len(whole)
        whole = shaped("particles", whole, (size, WHOLE_NUMBERS))
        real = shaped("particles", real, (size, self.rows.shape[1] - WHOLE_NUMBERS // 2))
        node, regime, steps, due = whole.T
        possible = (whole >= -1).all(1) & (node < nodes) & (due < nodes) & (steps < 2**30)
        possible &= (regime == FREE) | ((node >= 0) & np.isin(regime, (FOLLOWING, AGAINST)))
        if size > self.capacity or not possible.all():
            raise ValueError("the saved particles are impossible")
        self.size = size
        self.rows.view(np.int32)[:size, :WHOLE_NUMBERS] = whole
        self.rows[:size, WHOLE_NUMBERS // 2:] = real
