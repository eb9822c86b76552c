# The Rao-Blackwellised switching filter (the papers' Markov Jump Particle Filter).
#
# Copies of a particle that stay in their cluster remain identical, so they are kept as one
# hypothesis with a count, and their Kalman step is done once.

cdef enum:
    MOST_BLOCKS = 16

cdef float LEAST_LIKELY = -80  # log likelihood, relative to the best hypothesis's


cdef struct Hypotheses:
    int size
    int32_t* cluster
    int32_t* count
    float* dwell
    float* weight  # of all its particles together


@cython.final
cdef class SwitchingFilter:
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
    cdef int block_count, newcomers
    cdef bint share
    cdef uint64_t random_state
    cdef Hypotheses old, new
    cdef int32_t* parent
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
        self.particles = self.newcomers = particles
        self.random_state, self.resample_below, self.share = seed, resample_below, share
        self.evidence, self.prior = self.chain.evidence_array, self.chain.prior_array

        self.arena = arena = Arena()
        self.allocate(&self.old)
        self.allocate(&self.new)
        self.parent = <int32_t*>arena.vectors(groups_of(particles) + 1)
        self.log_likelihood = arena.vectors(groups_of(particles))
        self.draw_data = <float*>arena.take((particles + 1) * sizeof(float))
        self.draws = arena.last()

    cdef allocate(self, Hypotheses* hypotheses):
        groups = groups_of(self.particles) + 1
        hypotheses.cluster = <int32_t*>self.arena.vectors(groups)
        hypotheses.count = <int32_t*>self.arena.vectors(groups)
        hypotheses.dwell = <float*>self.arena.vectors(groups)
        hypotheses.weight = <float*>self.arena.vectors(groups)

    def restart(self, float share=1):
        """Have the next step draw this share of the particles afresh from the evidence."""
        if not 0 <= share <= 1:
            raise ValueError("share must be between 0 and 1")
        self.newcomers = max(self.newcomers, <int>(share * self.particles + 0.5))

    def step(self, float dt, bint informed=False):
        """Advance by `dt` seconds and take in each block's `y`, and `evidence` if `informed`."""
        with nogil:
            if not self.advance(min(dt, LARGEST) if dt > 0 else 0, informed):
                self.newcomers = self.particles  # a state overflowed: start again
                self.advance(0, informed)

    def hypotheses(self):
        """A (parent, cluster, dwell, count, weight) for each; a restarted one's parent is -1."""
        return [
            (
                self.parent[i] if self.parent[i] < self.particles else -1,
                self.new.cluster[i], self.new.dwell[i], self.new.count[i], self.new.weight[i],
            )
            for i in range(self.new.size)
        ]

    cdef bint advance(self, float dt, bint informed) noexcept nogil:
        cdef float support
        self.old, self.new = self.new, self.old
        self.new.size = 0
        self.roll()
        self.chain.begin(dt, informed)
        self.resampled = self.newcomers > 0 or self.effective_share < self.resample_below
        if self.resampled:
            self.resample(self.particles - self.newcomers)
        support = self.propose(dt)
        self.surprise = NAN
        if self.chain.informed and self.new.size:
            self.surprise = log(
                self.chain.expected(self.chain.prior)
                * (self.particles - self.newcomers) / (self.particles * support)
            )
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
        cdef int i, reached, taken = 0, last = self.old.size - 1
        for i in range(self.old.size):
            position += <double>self.old.weight[i] * kept
            reached = kept if i == last else min(<int>position, kept)
            self.old.count[i] = reached - taken
            self.old.weight[i] = (reached - taken) * each
            taken = reached

    cdef inline void add(
        self, int parent, int cluster, float dwell, int count, float weight
    ) noexcept nogil:
        cdef int at = self.new.size
        self.parent[at] = parent
        self.new.cluster[at] = cluster
        self.new.dwell[at] = dwell
        self.new.count[at] = count
        self.new.weight[at] = weight
        self.new.size = at + (count > 0)

    cdef inline float propose(self, float dt) noexcept nogil:
        """Draw each particle's cluster from transition times evidence; return the total weight."""
        cdef const float* u = self.draw_data
        cdef float stay, weight, dwell, total = 0
        cdef int i, j, count, cluster, row, staying
        for i in range(self.old.size):
            count = self.old.count[i]
            if not count:
                continue
            cluster = self.old.cluster[i]
            row = self.chain.row_of(cluster, self.old.dwell[i], self.old.weight[i])
            stay = self.chain.rows[row].stay
            weight = self.old.weight[i] * self.chain.rows[row].support
            total += weight
            weight /= count
            dwell = self.old.dwell[i] + dt
            staying = 0
            for j in range(count):
                if u[j] >= stay:
                    self.add(i, self.chain.destination(row, u[j]), 0, 1, weight)
                elif self.share:
                    staying += 1
                else:
                    self.add(i, cluster, dwell, 1, weight)
            self.add(i, cluster, dwell, staying, weight * staying)
            u += count
        return total

    cdef float admit(self) noexcept nogil:
        """Add the restarted particles, each with its cluster's Gaussian; return their weight."""
        cdef const float* u = self.draw_data + self.particles - self.newcomers
        cdef float support = self.chain.expected(self.chain.prior)
        cdef int i, cluster, count = self.newcomers
        for i in range(count):
            cluster = self.chain.draw(self.chain.prior, (i + u[i]) / count * support)
            self.add(
                groups_of(self.particles) * LANES + cluster, cluster, 0, 1,
                support / self.particles,
            )
        self.newcomers = 0
        return support * count / self.particles

    cdef inline bint weigh(self, float dt, float support) noexcept nogil:
        """Run the Kalman filters and reweigh; return whether every result is finite."""
        cdef int i, group, size = self.new.size, groups = groups_of(size)
        cdef vf* weights = <vf*>self.new.weight
        cdef vf total, highest = splat(-INFINITY)
        cdef float best = -INFINITY, scale, squares = 0
        cdef Selection parents, clusters
        cdef bint finite
        for i in range(size, groups * LANES):
            self.parent[i] = self.parent[size - 1]
            self.new.cluster[i] = self.new.cluster[size - 1]
            self.new.weight[i] = 0
        for i in range(self.block_count):
            (<BlockFilter>self.block_list[i]).begin(dt)
        for group in range(groups):
            weights[group] *= splat(1 / support)
            select(&parents, self.parent + group * LANES)
            select(&clusters, self.new.cluster + group * LANES)
            total = splat(0)
            for i in range(self.block_count):
                total += (<BlockFilter>self.block_list[i]).advance(
                    group, &parents, &clusters, weights[group]
                )
            self.log_likelihood[group] = total
            highest = vmax(highest, total)
        for i in range(LANES):
            best = max(best, (<float*>&highest)[i])
        total = splat(0)
        for group in range(groups):
            weights[group] *= vexp(
                vmax(self.log_likelihood[group] - splat(best), splat(LEAST_LIKELY))
            )
            total += weights[group]
        scale = 1 / vsum(total)
        for group in range(groups):
            weights[group] *= splat(scale)
        for i in range(size):
            squares += self.new.weight[i] * self.new.weight[i] / self.new.count[i]
        self.effective_share = 1 / (squares * self.particles)
        finite = isfinite(squares)
        for i in range(self.block_count):
            finite &= (<BlockFilter>self.block_list[i]).finish(weights, groups) != 0
        return finite
