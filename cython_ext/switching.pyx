# The Rao-Blackwellised switching filter (the papers' Markov Jump Particle Filter).
#
# Copies of a particle that stay in their cluster remain identical, so they are kept as one
# hypothesis with a count, and their Kalman step is done once.

cdef enum:
    MOST_BLOCKS = 16

cdef float LIGHTEST = 1e-30  # a weight that has not quite vanished
cdef float LEAST_LIKELY = -80  # log likelihood, relative to the best hypothesis's


cdef struct Hypotheses:
    int size
    int32_t* cluster
    int32_t* count
    float* dwell
    float* weight  # of all its particles together


cdef inline void put(
    Hypotheses* hypotheses, int cluster, float dwell, int count, float each
) noexcept nogil:
    """Add a hypothesis, unless it has no particle."""
    cdef int at = hypotheses.size
    hypotheses.cluster[at] = cluster
    hypotheses.dwell[at] = dwell
    hypotheses.count[at] = count
    hypotheses.weight[at] = each * count
    hypotheses.size = at + (count > 0)


@cython.final
cdef class SwitchingFilter(Stateful):
    """Particles over clusters, each with one Kalman filter for each block. See `_api.pyi`."""

    cdef readonly tuple blocks
    cdef readonly object evidence, prior, draws
    cdef readonly int particles
    cdef readonly bint resampled
    cdef readonly float klda, surprise, effective_share
    cdef public float resample_below

    cdef Arena arena
    cdef Chain chain
    cdef void* block_list[MOST_BLOCKS]
    cdef int block_count, capacity, wanted, newcomers
    cdef float restart_share
    cdef bint share
    cdef uint64_t random_state
    cdef Hypotheses old, new
    cdef int32_t* parent
    # Scratch: each old hypothesis's row and chance of staying, each particle's old hypothesis,
    # and the particles that move.
    cdef int32_t* row
    cdef float* stay
    cdef int32_t* owner
    cdef int32_t* movers
    cdef vf* log_likelihood
    cdef float* draw_data

    def __cinit__(
        self, chain, blocks, int particles, uint64_t seed=0, float resample_below=0.6,
        bint share=True,
    ):
        if particles < 1 or len(blocks) > MOST_BLOCKS:
            raise ValueError(f"needs a particle, and {MOST_BLOCKS} blocks at most")
        self.chain = Chain(chain)
        made = []
        for spec in blocks:
            if spec.source is not None and not 0 <= spec.source < len(made):
                raise ValueError("a block's source must come before it")
            source = None if spec.source is None else made[spec.source]
            block = BlockFilter(spec, self.chain.size, particles, source)
            self.block_list[len(made)] = <void*>block
            made.append(block)
        self.blocks, self.block_count = tuple(made), len(made)
        self.particles = self.capacity = self.wanted = particles
        self.restart_share = 1
        self.random_state, self.resample_below, self.share = seed, resample_below, share
        self.evidence, self.prior = self.chain.evidence_array, self.chain.prior_array

        self.arena = arena = Arena()
        self.allocate(&self.old)
        self.allocate(&self.new)
        self.parent, self.row = <int32_t*>self.column(), <int32_t*>self.column()
        self.owner, self.movers = <int32_t*>self.column(), <int32_t*>self.column()
        self.stay = <float*>self.column()
        self.log_likelihood = arena.vectors(groups_of(particles))
        self.draw_data = <float*>arena.take((particles + 1) * sizeof(float))
        self.draws = arena.last()

    cdef void* column(self) except NULL:
        return self.arena.vectors(groups_of(self.capacity) + 1)

    cdef allocate(self, Hypotheses* hypotheses):
        hypotheses.cluster, hypotheses.count = <int32_t*>self.column(), <int32_t*>self.column()
        hypotheses.dwell, hypotheses.weight = <float*>self.column(), <float*>self.column()

    def restart(self, float share=1):
        """Have the next step draw this share of the particles afresh from the evidence."""
        if not 0 <= share <= 1:
            raise ValueError("share must be between 0 and 1")
        self.restart_share = max(self.restart_share, share)

    def use(self, int particles):
        """Resample to this many particles at the next step."""
        if not 1 <= particles <= self.capacity:
            raise ValueError(f"this filter has room for 1 to {self.capacity} particles")
        self.wanted = particles

    def step(self, float dt, bint informed=False):
        """Advance by `dt` seconds and take in each block's `y`, and `evidence` if `informed`."""
        with nogil:
            if not self.advance(min(dt, LARGEST) if dt > 0 else 0, informed):
                self.restart_share = 1  # a state overflowed: start again
                self.advance(0, informed)

    def cluster_weights(self):
        """The probability of each cluster."""
        cdef int i
        cdef double[::1] weights = np.zeros(self.chain.size)
        for i in range(self.new.size):
            weights[self.new.cluster[i]] += self.new.weight[i]
        return weights.base

    def hypotheses(self):
        """A (parent, cluster, dwell, count, weight) for each; a restarted one's parent is -1."""
        return [
            (
                self.parent[i] if self.parent[i] < self.capacity else -1,
                self.new.cluster[i], self.new.dwell[i], self.new.count[i], self.new.weight[i],
            )
            for i in range(self.new.size)
        ]

    def save(self):
        cdef Hypotheses new = self.new
        cdef double[:, ::1] rows = np.empty((new.size, 4))
        cdef int i
        for i in range(new.size):
            rows[i, 0], rows[i, 1] = new.cluster[i], new.count[i]
            rows[i, 2], rows[i, 3] = new.dwell[i], new.weight[i]
        numbers = (
            self.particles, self.wanted, self.restart_share,
            self.random_state >> 32, <uint32_t>self.random_state,
            self.resample_below, self.effective_share, self.resampled, self.klda, self.surprise,
        )
        saved = [np.asarray(rows), np.array(numbers), np.array([self.evidence, self.prior])]
        for block in self.blocks:
            saved += (<BlockFilter>block).save(new.size)
        return saved

    def load(self, saved):
        if len(saved) != 3 * (1 + self.block_count):
            raise ValueError("the saved state is of a filter with other blocks")
        rows = shaped("hypotheses", saved[0], (len(saved[0]), 4))
        numbers = shaped_loosely(saved[1], (10,))
        weights = shaped_loosely(saved[2], (2, self.chain.size))
        particles, wanted, restart_share, high, low = shaped("counts", numbers[:5], (5,))
        clusters, counts = rows[:, 0], rows[:, 1]
        if not (
            (rows >= 0).all() and (clusters < self.chain.size).all()
            and (counts >= 1).all() and not (counts % 1).any()
            and (counts.sum() == particles if len(rows) else restart_share == 1)
            and 1 <= min(particles, wanted) and max(particles, wanted) <= self.capacity
            and 0 <= restart_share <= 1 and 0 <= min(high, low) and max(high, low) <= 0xFFFFFFFFU
        ):
            raise ValueError("the saved particles are impossible")
        for i, block in enumerate(self.blocks, 1):
            (<BlockFilter>block).load(len(rows), saved[3 * i], saved[3 * i + 1], saved[3 * i + 2])
        self.new.size = 0
        for cluster, count, dwell, weight in rows.tolist():
            self.parent[self.new.size] = self.new.size
            put(&self.new, int(cluster), dwell, int(count), 0)
            self.new.weight[self.new.size - 1] = weight
        self.particles, self.wanted, self.restart_share = int(particles), int(wanted), restart_share
        self.random_state = <uint64_t>int(high) << 32 | <uint64_t>int(low)
        self.resample_below, self.effective_share, self.resampled = numbers[5:8]
        self.klda, self.surprise = numbers[8:]
        self.evidence[:], self.prior[:] = weights

    cdef bint advance(self, float dt, bint informed) noexcept nogil:
        cdef float support
        self.old, self.new = self.new, self.old
        self.new.size = 0
        self.newcomers = <int>(self.restart_share * self.wanted + 0.5)
        self.resampled = (
            self.newcomers > 0
            or self.wanted != self.particles
            or self.effective_share < self.resample_below
        )
        self.particles, self.restart_share = self.wanted, 0
        self.roll()
        self.chain.begin(dt, informed)
        if self.resampled:
            self.resample(self.particles - self.newcomers)
        support = self.propose(dt)
        self.surprise = NAN
        if self.chain.informed and self.new.size:
            self.surprise = log((self.particles - self.newcomers) / (self.particles * support))
        self.klda = self.chain.klda()
        if self.newcomers:
            support += self.admit()
        return self.weigh(dt, support)

    cdef inline void roll(self) noexcept nogil:
        """A uniform draw for each particle and one to resample with, by hashing a counter."""
        cdef uint64_t key
        cdef uint32_t z
        cdef float* draws = self.draw_data
        cdef int i
        self.random_state += 0x9E3779B97F4A7C15ULL  # SplitMix64
        key = self.random_state
        key = (key ^ (key >> 30)) * 0xBF58476D1CE4E5B9ULL
        key = (key ^ (key >> 27)) * 0x94D049BB133111EBULL
        key ^= key >> 31
        for i in range(self.particles + 1):
            z = <uint32_t>key + <uint32_t>i * 0x9E3779B9U
            z = (z ^ (z >> 16)) * 0x85EBCA6BU  # MurmurHash3's finaliser
            z = (z ^ (z >> 13) ^ <uint32_t>(key >> 32)) * 0xC2B2AE35U
            draws[i] = <int32_t>((z ^ (z >> 16)) >> 8) * <float>(1.0 / 16777216)

    cdef inline void resample(self, int kept) noexcept nogil:
        """Systematic resampling of the old hypotheses down to `kept` particles."""
        cdef double position = self.draw_data[self.particles]
        cdef float each = 1.0 / self.particles
        cdef Hypotheses old = self.old
        cdef int i, reached, taken = 0
        for i in range(old.size):
            position += <double>old.weight[i] * kept
            reached = <int>max(position, taken) if position < kept else kept  # even for a NaN
            old.count[i] = reached - taken
            taken = reached
        if old.size:
            old.count[old.size - 1] += kept - taken  # if rounding left the weights short of 1
        for i in range(groups_of(old.size)):
            (<vf*>old.weight)[i] = vfloat((<vi*>old.count)[i]) * splat(each)

    cdef inline float propose(self, float dt) noexcept nogil:
        """Draw each particle's cluster from transition times evidence; return the total weight.

        Whether a particle moves can't be predicted, so none of these loops branches on it.
        """
        cdef Hypotheses old = self.old, new = self.new
        cdef const float* u = self.draw_data
        cdef int32_t* owner = self.owner
        cdef int32_t* movers = self.movers
        cdef int32_t* parent = self.parent
        cdef float* stay = self.stay
        cdef float total = self.prepare()
        cdef int i = 0, p, moving = 0, kept = self.particles - self.newcomers
        for p in range(kept):
            i = owner[p] = max(i, owner[p])
            movers[moving] = p
            moving += u[p] >= stay[i]
        if self.share:
            for p in range(moving):
                old.count[owner[movers[p]]] -= 1
            for i in range(old.size):
                parent[new.size] = i
                put(&new, old.cluster[i], old.dwell[i] + dt, old.count[i], old.weight[i])
        else:
            for p in range(kept):
                i = parent[new.size] = owner[p]
                put(&new, old.cluster[i], old.dwell[i] + dt, u[p] < stay[i], old.weight[i])
        for p in range(moving):
            i = parent[new.size] = owner[movers[p]]
            put(&new, self.chain.destination(self.row[i], u[movers[p]]), 0, 1, old.weight[i])
        self.new.size = new.size
        return total

    cdef inline float prepare(self) noexcept nogil:
        """Mark each old hypothesis's first particle, find its chance of staying, and turn its
        weight into that of one particle after the evidence. Return the total weight."""
        cdef Hypotheses old = self.old
        cdef float total = 0
        cdef int i, row, start = 0
        memset(self.owner, 0, self.particles * sizeof(int32_t))
        for i in range(old.size):
            self.owner[start] = i
            start += old.count[i]
            row = self.row[i] = self.chain.row_of(old.cluster[i], old.dwell[i])
            self.stay[i] = self.chain.keep[row]
        if self.chain.informed:
            for i in range(old.size):
                if old.count[i]:
                    row = self.row[i]
                    self.chain.visit(row, old.cluster[i], max(old.weight[i], LIGHTEST))
                    self.stay[i] = self.chain.stay[row]
                    old.weight[i] *= self.chain.support[row]
                    total += old.weight[i]
        else:
            total = <float>start / self.particles
        for i in range(groups_of(old.size)):
            (<vf*>old.weight)[i] /= vmax(vfloat((<vi*>old.count)[i]), splat(1))
        return total

    cdef float admit(self) noexcept nogil:
        """Add the restarted particles, each with its cluster's Gaussian; return their weight."""
        cdef const float* u = self.draw_data + self.particles - self.newcomers
        cdef float support = self.chain.expected(self.chain.prior)
        cdef int i, cluster, count = self.newcomers
        for i in range(count):
            cluster = self.chain.draw(self.chain.prior, (i + u[i]) / count * support)
            self.parent[self.new.size] = groups_of(self.capacity) * SLOTS + cluster
            put(&self.new, cluster, 0, 1, support / self.particles)
        return support * count / self.particles

    cdef inline bint weigh(self, float dt, float support) noexcept nogil:
        """Run the Kalman filters and reweigh; return whether every result is finite."""
        cdef int i, group, size = self.new.size, groups = groups_of(size)
        cdef vf* weights = <vf*>self.new.weight
        cdef vf total, highest = splat(-INFINITY)
        cdef int state_groups = groups_of(self.capacity) + self.chain.groups
        cdef float best, scale, squares
        cdef Selection parents, clusters
        cdef bint finite
        for i in range(size, groups * SLOTS):
            self.parent[i] = self.parent[size - 1]
            self.new.cluster[i] = self.new.cluster[size - 1]
            self.new.weight[i], self.new.count[i] = 0, 1
        for i in range(self.block_count):
            (<BlockFilter>self.block_list[i]).begin(dt)
        for group in range(groups):
            weights[group] *= splat(1 / support)
            select(&parents, self.parent + group * SLOTS, state_groups)
            select(&clusters, self.new.cluster + group * SLOTS, self.chain.groups)
            total = splat(0)
            for i in range(self.block_count):
                total += (<BlockFilter>self.block_list[i]).advance(
                    group, &parents, &clusters, weights[group]
                )
            self.log_likelihood[group] = total
            highest = vmax(highest, total)
        best = vhighest(highest)
        total = splat(0)
        for group in range(groups):
            weights[group] *= vexp(
                vmax(self.log_likelihood[group] - splat(best), splat(LEAST_LIKELY))
            )
            total += weights[group]
        scale = 1 / vsum(total)
        total = splat(0)
        for group in range(groups):
            weights[group] *= splat(scale)
            total += weights[group] * weights[group] / vfloat((<vi*>self.new.count)[group])
        squares = vsum(total)
        self.effective_share = 1 / (squares * self.particles)
        finite = isfinite(squares)
        for i in range(self.block_count):
            finite &= (<BlockFilter>self.block_list[i]).finish(weights, groups) != 0
        return finite
