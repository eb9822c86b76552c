# The particle filter on a route's graph.
#
# A particle is a node, a regime, whether the odometry is trusted, and a Gaussian over where the
# odometry's coordinates lie. It is weighed once for each spacing travelled, and at each jump.
# Constants named as events are the logarithms of their chances in such a step.

cdef enum:
    MOST_TRACKED = 64  # particles
    MOST_SEARCHING = 4096
    MOST_NEAR = 64
    MOST_RINGS = 6
    SHORTCUT = 16  # edges within which joining the graph again is in order
    REMEMBERED = 24  # steps for which joining out of order counts

cdef double LEAVE = -7, JOIN = -2, OUT_OF_ORDER = -5, TURN_ROUND = -8
cdef double STAY_AGAINST = -0.7  # so that the other side of a two-way street wins in the end
cdef double START_FREE = -3  # at first, and after a gap
cdef double OTHER_LANE = -4
cdef double STREET = 6, PARALLEL = 0.95  # most spacings between its two sides, and least cosine
cdef double NEW_GLITCH = -1.5, GLITCH_FADES = -3
cdef double FADES_UNSEEN = -1  # the same for one that no line would show, as it lies along the way
cdef double FREE_LIKELIHOOD = -2.5  # that of a follower who is three standard deviations out
cdef double NEGLIGIBLE = -18
cdef double SHARE = 0.7  # of a step's log likelihood that counts, as errors last for several
cdef double PERSISTENCE = 6  # steps over which a line's error lasts
cdef double GLITCH_ERROR = 0.15  # of a glitch's size: how well it is known
cdef double JUMP_SIGMAS = 5  # of the jumps that only mend an error: `jump_m` is at least so many
cdef double AT_REST_S = 5  # between steps, so that a standing vehicle's wander is not travel


cdef inline double jump_density(double squares, double variance) noexcept nogil:
    return -log(variance) - 3 * log1p(squares / (4 * variance))


@cython.final
cdef class RouteFilter(Stateful):
    """Where the vehicle is on the graph, and how well it fits there. See `_api.pyi`."""

    cdef readonly bint placed
    cdef readonly double lost

    cdef RouteGraph graph
    cdef Generation old, new
    cdef bint relative, searching
    cdef double offset_m, offset_s, line_m, along_m, across_m, heading_rad, slip, patience_s
    cdef double mended  # variance of the jumps by which the odometry mends its usual error
    cdef double common  # the square of the largest jump that may prove right, or fade
    cdef Observation latest
    # The travel since the last step, and the direction of that before it.
    cdef double complex travel, chord
    cdef double elapsed_s
    cdef int seeded

    def __cinit__(
        self, RouteGraph graph not None, drift, double jump_m, double patience_s,
        bint searching=False,
    ):
        numbers = shaped("drift", drift, (len(Drift._fields),))
        if (numbers < 0).any() or not min(drift.offset_s, drift.line_m, jump_m, patience_s) > 0:
            raise ValueError("a route's drift must be positive")
        self.graph, self.patience_s, self.searching = graph, patience_s, searching
        self.relative, self.line_m = drift.relative, drift.line_m
        self.offset_m, self.offset_s = drift.offset_m, drift.offset_s
        self.along_m, self.across_m = drift.along_m, drift.across_m
        self.heading_rad, self.slip = drift.heading_rad, drift.slip
        self.mended = min(self.offset_m ** 2 + self.line_m ** 2, (jump_m / JUMP_SIGMAS) ** 2)
        self.common = max(drift.glitch_m, jump_m) ** 2
        room = 4 * MOST_SEARCHING if searching else 16 * MOST_TRACKED
        self.old, self.new = Generation(room), Generation(room)
        self.restart()

    def restart(self):
        cdef Particle p
        memset(&p, 0, sizeof(Particle))
        p.node, p.regime, p.steps, p.due, p.rotation = -1, FREE, LONG_AGO, -1, 1
        p.xx = p.yy = p.slack = self.offset_m ** 2
        self.new.items[0], self.new.size = p, not self.searching
        self.placed = self.graph.size and not self.relative
        self.latest.position, self.travel, self.chord, self.elapsed_s = 0, 0, 0, INFINITY
        self.lost = 0 if self.searching else -INFINITY

    def place(self, double complex rotation, double complex shift):
        cdef Particle* p = self.alone()
        p.rotation, p.place = rotation, rotation * (self.latest.position - p.glitch) + shift
        self.placed, self.elapsed_s = self.graph.size > 0, INFINITY

    def unplace(self):
        self.alone()
        self.placed = False

    def adopt(self, RouteFilter search not None):
        cdef int i
        if search.graph is not self.graph or not search.new.size:
            raise ValueError("the search has no particles on this graph")
        search.new.close(search.new.total(), NEGLIGIBLE, MOST_TRACKED)
        for i in range(search.new.size):
            self.new.items[i] = search.new.items[i]
        self.new.size, self.placed = search.new.size, True
        self.travel, self.chord = search.travel, search.chord

    cdef Particle* alone(self) noexcept nogil:
        """Keep the best particle alone, off the graph."""
        cdef Particle* p = self.new.items
        p[0], self.new.size = self.new.items[self.new.best()], 1
        p.node, p.regime, p.steps, p.due, p.weight = -1, FREE, LONG_AGO, -1, 0
        p.xx = p.yy = p.slack = self.offset_m ** 2
        p.xy = p.xa = p.ya = p.aa = 0
        return p

    def step(
        self, double dt, double complex position, double height, double speed,
        double complex jump, double jump_up, double variance, double complex seen, bint gap,
    ):
        cdef double complex moved = position - self.latest.position
        cdef bint jumped = squared(jump) + jump_up * jump_up > 0, due
        if not isfinite(dt + squared(position) + squared(jump) + jump_up + speed + variance):
            raise ValueError("the observation is not finite")
        self.latest = Observation(position, seen, height, speed, variance)
        with nogil:
            if self.elapsed_s < INFINITY:
                self.travel = self.travel + moved - jump
            self.elapsed_s += dt
            due = self.carry(dt, moved - jump if self.searching else moved)
            gap |= self.elapsed_s == INFINITY
            gap |= squared(self.travel) > (LONGEST_WALK / 4 * self.graph.spacing) ** 2
            due |= gap or squared(self.travel) >= self.graph.spacing ** 2
            due |= self.elapsed_s > AT_REST_S and not self.relative
            if jumped and not self.searching:
                self.weigh_jump(jump, jump_up)
            if due or jumped:
                self.weigh_travel(gap)
        return due or jumped

    cdef bint carry(self, double dt, double complex moved) noexcept nogil:
        """Move every particle as the odometry did. Return whether one has given up a glitch."""
        cdef bint gave_up = False
        cdef Particle* p
        cdef int i
        for i in range(self.new.size):
            p = self.new.items + i
            p.place = p.place + p.rotation * moved
            if p.glitch_s:
                p.glitch_s += dt
            if p.glitch_s > self.patience_s:
                if self.relative:  # which has no true zero, so the jump stays left out
                    p.glitch = 0
                self.trust(p)
                gave_up = True
        return gave_up

    cdef inline void trust(self, Particle* p) noexcept nogil:
        p.place = p.place + p.rotation * p.glitch
        p.glitch, p.glitch_up, p.glitch_s = 0, 0, 0
        if not self.relative:
            p.xx, p.xy, p.yy = self.offset_m ** 2, 0, self.offset_m ** 2
            p.slack = p.xx

    cdef void weigh_jump(self, double complex jump, double up) noexcept nogil:
        """A jump is the odometry mending its usual error, going astray, or coming back.

        An uncommon one must come back. A vehicle that steers by it would soon make it look right.
        """
        cdef double size = squared(jump) + up * up, usual = self.mended + self.latest.variance
        cdef double miss, excused
        cdef Particle p, child
        cdef int i
        self.old.take_over(self.new)
        for i in range(self.old.size):
            child = p = self.old.items[i]
            child.place = p.place - p.rotation * jump
            child.glitch, child.glitch_up = p.glitch + jump, p.glitch_up + up
            child.glitch_s = max(p.glitch_s, 1e-6)
            child.weight += NEW_GLITCH - log(size + usual)
            widen(&child, 1, GLITCH_ERROR ** 2 * size, GLITCH_ERROR ** 2 * size)
            self.new.add(&child)
            miss, excused = glitch_size(&child), self.latest.variance + self.astray(&child)
            if p.glitch_s:
                excused += GLITCH_ERROR ** 2 * size
                self.trust(&p)
            if miss < self.common + SMALL_GLITCH ** 2 * excused:
                p.weight += jump_density(miss, self.mended + excused)
                self.new.add(&p)
        self.new.close(self.new.total(), NEGLIGIBLE, MOST_TRACKED)

    cdef inline double astray(self, const Particle* p) noexcept nogil:
        """The squared distance from the graph, which a jump may mend too."""
        return self.graph.offset(p.node, p.place).left ** 2 if p.node >= 0 else 0

    cdef void weigh_travel(self, bint gap) noexcept nogil:
        cdef double length = sqrt(squared(self.travel)), bend = 0, total, fades, weight
        cdef double complex before = self.chord
        cdef bint directed = length >= self.graph.spacing and not gap
        cdef bint may_fade = self.placed or not self.graph.size
        cdef double best = self.new.items[self.new.best()].weight
        cdef Particle p
        cdef int i
        self.chord = self.travel * (1 / length) if directed else 0
        if directed and squared(before):
            bend = fabs(angle_between(self.chord, before))
        self.old.take_over(self.new)
        for i in range(self.old.size):
            p = self.old.items[i]
            self.predict(&p, length, bend)
            fades = -INFINITY
            if p.glitch_s and may_fade and glitch_size(&p) < self.common:
                fades = GLITCH_FADES if self.shows(&p) else FADES_UNSEEN
            weight, p.weight = p.weight, p.weight + log1p(-exp(fades))
            self.branch(p, gap, p.weight > best + 2 * LEAVE)
            if fades > -INFINITY:
                self.trust(&p)
                p.weight = weight + fades
                if p.node >= 0:
                    p.node = self.graph.roam(p.node, p.place)
                self.branch(p, gap, p.weight > best + LEAVE)
        if self.searching:
            self.weigh_lost(bend)
        total = log_sum(self.new.total(), self.lost)
        self.lost -= total
        self.new.close(total, NEGLIGIBLE, MOST_SEARCHING if self.searching else MOST_TRACKED)
        self.travel, self.elapsed_s = 0, 0
        if not (self.new.size or self.searching):  # a state overflowed
            self.new.items[0], self.new.size = self.old.items[0], 1
            self.alone().place = self.latest.position

    cdef inline bint shows(self, const Particle* p) noexcept nogil:
        """Whether a particle's glitch takes the odometry off its line, by more than it is known."""
        if not self.placed or p.node < 0:
            return False
        cdef double complex way = self.graph.way(p.node, 0)
        cdef double across = (p.rotation * p.glitch * way.conjugate()).imag
        cdef double unsure = self.graph.nodes[p.node].line ** 2 + GLITCH_ERROR ** 2 * glitch_size(p)
        return across ** 2 + p.glitch_up ** 2 > unsure

    cdef inline void predict(self, Particle* p, double length, double bend) noexcept nogil:
        """Wheel odometry drifts with the way; fixed coordinates wander about their true place."""
        cdef double keep, wander
        cdef double complex true_place = self.latest.position - p.glitch
        cdef double steps = length / self.graph.spacing
        p.steps = min(p.steps + 1, LONG_AGO)
        if self.relative:
            lever(p, p.rotation * self.travel)
            widen(p, p.rotation * self.chord, steps * self.along_m ** 2, steps * self.across_m ** 2)
            p.aa += steps * self.heading_rad ** 2 + bend * self.slip ** 2
            return
        keep = exp(-self.elapsed_s / self.offset_s)
        p.place = true_place + (p.place - true_place) * keep
        p.xx, p.xy, p.yy = keep * keep * p.xx, keep * keep * p.xy, keep * keep * p.yy
        wander = (1 - keep * keep) * self.offset_m ** 2
        widen(p, 1, wander, wander)

    cdef void branch(self, Particle p, bint gap, bint may_join) noexcept nogil:
        """Add all the children of a particle."""
        cdef Particle child = p
        if not (self.placed or self.searching):
            self.new.add(&p)
        elif gap:  # in which the vehicle may have gone anywhere
            child.regime, child.steps, child.due = FREE, LONG_AGO, -1
            if not self.searching:
                self.roam(child, may_join, START_FREE)
        elif p.regime == FREE:
            self.roam(p, may_join, 0)
        else:
            child.weight += STAY_AGAINST * (p.regime == AGAINST and not self.searching)
            self.follow(child)
            if self.searching:
                return
            child.regime, child.weight = FOLLOWING + AGAINST - p.regime, p.weight + TURN_ROUND
            child.due = -1
            self.follow(child)
            child.regime, child.weight = FREE, p.weight + LEAVE
            child.steps = 0 if p.regime == FOLLOWING else LONG_AGO
            self.roam(child, False, 0)
            if self.relative and p.regime == AGAINST and may_join:
                self.change_lane(p)

    cdef void change_lane(self, Particle p) noexcept nogil:
        """Both sides of a two-way street have one shape, so a search may have found the other."""
        cdef int near[MOST_NEAR]
        cdef double complex way, travel = p.rotation * self.chord
        cdef double left, spacing = self.graph.spacing
        cdef Particle child
        cdef int i
        for i in range(self.graph.near(p.place, 2, near, MOST_NEAR)):
            way, left = self.graph.way(near[i], 0), self.graph.offset(near[i], p.place).left
            if fabs(left) < STREET * spacing and (way * travel.conjugate()).real > PARALLEL:
                child = p
                child.node, child.regime, child.weight = near[i], FOLLOWING, p.weight + OTHER_LANE
                child.place = p.place - way * vector(0, left)
                widen(&child, way, left * left, 0)
                self.observe(child)

    cdef void follow(self, Particle p) noexcept nogil:
        """Go along the graph as far as the vehicle has, taking every branch."""
        cdef int nodes[LONGEST_WALK]
        cdef double weights[LONGEST_WALK]
        cdef int edge, node, side = p.regime, waiting = 1, budget = LONGEST_WALK - 1
        nodes[0], weights[0] = p.node, p.weight
        if p.due >= 0:
            self.follow_due(&p)
        while waiting:
            waiting -= 1
            node, p.weight = nodes[waiting], weights[waiting]
            if not budget or self.graph.closer(node, side, p.place) == node:
                p.node = node
                self.observe(p)
                continue
            for edge in range(self.graph.first[side, node], self.graph.first[side, node + 1]):
                if budget:
                    nodes[waiting] = self.graph.target[side, edge]
                    weights[waiting] = p.weight + self.graph.log_share[side, edge]
                    waiting, budget = waiting + 1, budget - 1

    cdef inline void follow_due(self, Particle* p) noexcept nogil:
        """The wrong branch shows only once the two have parted, and counts for a while then."""
        p.due = self.graph.walk(p.due, FORWARD, p.place)
        if self.graph.apart(p.due, p.place) < (2 * self.graph.spacing) ** 2:
            p.steps = 0
        cdef bint ends = self.graph.first[FORWARD, p.due] == self.graph.first[FORWARD, p.due + 1]
        if ends or p.steps > REMEMBERED or self.graph.linked(p.due, p.node, 2):
            p.due = -1

    cdef void roam(self, Particle p, bint may_join, double stay) noexcept nogil:
        """Stay off the graph, with this log chance, or join it at a node nearby."""
        cdef int near[MOST_NEAR]
        cdef double reach = 3 * sqrt(p.xx + p.yy + self.line_m ** 2) / (CELL * self.graph.spacing)
        cdef int i, count = 0, start, rings = 1 + <int>min(reach, MOST_RINGS - 1)
        cdef bint nearer, recent = p.steps < BRIEFLY
        cdef Particle child
        if p.node < 0:
            p.node = self.graph.roughly_nearest(p.place)
        start = p.node = self.graph.roam(p.node, p.place)
        if may_join:
            count = self.graph.near(p.place, rings, near, MOST_NEAR - 1)
            near[count] = start
            count += 1
        for i in range(count):
            child = p
            child.node, child.steps, child.weight = near[i], 0, p.weight + JOIN
            if recent and not self.graph.linked(start, near[i], SHORTCUT):
                child.due, child.weight = start, child.weight + OUT_OF_ORDER
            child.regime = FOLLOWING
            self.observe(child)
            child.regime, child.weight = AGAINST, child.weight + START_AGAINST
            self.observe(child)
            nearer = self.graph.apart(near[i], p.place) < self.graph.apart(p.node, p.place)
            if nearer and not recent:
                p.node = near[i]
        p.weight += stay + FREE_LIKELIHOOD + self.speed_likelihood(self.graph.nodes + p.node)
        self.new.add(&p)

    cdef void observe(self, Particle p) noexcept nogil:
        """Weigh a particle by how well it predicted the line and the course, and correct it."""
        cdef const Node* node = self.graph.nodes + p.node
        cdef Offset offset = self.graph.offset(p.node, p.place)
        cdef double sign = 1 if p.regime == FOLLOWING else -1
        cdef double complex way = vector(node.way_x, node.way_y), moved
        cdef double complex normal = vector(-way.imag, way.real)
        cdef double noise = node.line ** 2 + self.latest.variance
        cdef double S = noise + variance_along(&p, normal)
        cdef double squares = offset.left ** 2 / S, course, rise, likelihood
        squares += offset.beyond ** 2 / (noise + variance_along(&p, way))
        rise = height_residual(&p, node, self.latest.height)
        likelihood = student(squares + rise ** 2) - log(S / noise) / 2
        if squared(self.chord):
            way = self.graph.way(p.node, offset.along - sign * self.graph.spacing / 2) * sign
            course = angle_between(p.rotation * self.chord, way)
            likelihood += student(course * course / (node.course ** 2 + p.aa))
        p.weight += SHARE * likelihood
        if not self.searching:
            p.weight += self.speed_likelihood(node)
        moved = correct(&p, normal, -offset.left, PERSISTENCE * noise * (1 + squares / TAILS))
        p.slack = variance_along(&p, normal)
        if p.glitch_s and not self.relative:
            p.glitch = p.glitch - moved
            if glitch_size(&p) < noise:
                self.trust(&p)
        self.new.add(&p)

    cdef inline double speed_likelihood(self, const Node* node) noexcept nogil:
        """An odd speed tells branches apart, but is no ground to think the vehicle elsewhere."""
        return -log1p(speed_residual(node, self.latest.speed) ** 2) / 4

    cdef void weigh_lost(self, double bend) noexcept nogil:
        cdef int every = (self.graph.size - 1) // MOST_SEEDS + 1
        cdef double predictive = self.new.total() - self.old.total() if self.old.size else 0
        self.lost += lost_likelihood(predictive, bend)
        if isfinite(squared(self.latest.seen)):
            weigh_by_camera(self.new, self.latest.seen, self.graph.spacing)
        self.seeded = (self.seeded + 1) % every
        if squared(self.chord):
            add_seeds(self.graph, self.new, self.chord, self.seeded, every, self.lost)

    def agreement(self, double radius):
        cdef Particle* items = self.new.items
        cdef double complex best = items[self.new.best()].place
        cdef double share = 0
        cdef int i
        for i in range(self.new.size):
            if squared(items[i].place - best) < radius * radius:
                share += exp(items[i].weight)
        return share

    def frame(self):
        cdef Particle* p = self.new.items + self.new.best()
        if not (self.relative and (self.placed or self.searching)):
            return 1 + 0j, -p.glitch, -p.glitch_up
        return p.rotation, p.place - p.rotation * self.latest.position, -p.glitch_up

    def fit(
        self, double complex direction, double lag_m, double turn, double complex facing,
        double waited_s,
    ):
        cdef Travel travel = Travel(direction, facing, lag_m, turn, waited_s)
        return mean_fit(
            self.graph, self.new, &self.latest, &travel, self.placed, self.relative, self.mended
        )

    def save(self):
        vectors = np.array([self.latest.position, self.travel, self.chord]).view(np.float64)
        numbers = self.placed, self.lost, self.elapsed_s, self.seeded, *vectors
        return [*self.new.save(), np.array(numbers)]

    def load(self, saved):
        whole, real, numbers = saved
        placed, lost, elapsed_s, seeded = shaped_loosely(numbers, (10,))[:4]
        vectors = shaped("vectors", numbers[4:], (6,)).view(complex)
        if not (0 <= seeded <= self.graph.size and (len(whole) or self.searching)):
            raise ValueError("the saved particles are impossible")
        self.new.load(whole, real, self.graph.size)
        self.placed, self.lost, self.elapsed_s = placed and self.graph.size, lost, elapsed_s
        self.latest.position, self.travel, self.chord = vectors.tolist()
        self.seeded = int(seeded)
