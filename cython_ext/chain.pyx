# The discrete level: which cluster comes next, given the time spent in this one and the evidence.

cdef float FAINTEST = -40  # log evidence, relative to the best cluster's
cdef float KLDA_SMOOTHING = 1e-3  # probability spread over all clusters, to keep KLDA finite


cdef struct Row:
    # What one step does to a particle in one cluster and dwell bin.
    float rate  # of leaving, per second
    float dt  # that `leave` was worked out for
    float leave  # probability, before the evidence
    float stay  # probability, given the evidence
    float support  # the expected evidence, by which the particle's weight is multiplied
    float onward  # the expected evidence of the clusters that it may move to
    float mass  # of the particles here in this step
    uint64_t step


@cython.final
cdef class Chain:
    """A semi-Markov chain in continuous time (Slavic 3.9, normalised and in seconds)."""

    cdef Arena arena
    cdef int size, groups, bins, visited_count
    cdef bint informed
    cdef float dt
    cdef uint64_t step
    cdef Row* rows
    cdef int32_t* visited
    cdef vf* destinations
    cdef vf* prior
    cdef vf* log_evidence
    cdef vf* evidence
    cdef vf* predicted
    cdef float* bins_per_second
    cdef object evidence_array, prior_array

    def __cinit__(self, spec):
        rates = np.asarray(spec.rates)
        if rates.ndim != 3 or not rates.size:
            raise ValueError(f"rates has shape {rates.shape}, not (bins, clusters, clusters)")
        self.bins, self.size = rates.shape[:2]
        K, self.groups = self.size, groups_of(self.size)
        rates = shaped("rates", rates, (self.bins, K, K)) * (1 - np.eye(K))
        bin_s, prior = shaped("bin_s", spec.bin_s, (K,)), shaped("prior", spec.prior, (K,))
        if (rates < 0).any() or (bin_s < 1e-6).any() or (prior <= 0).any():
            raise ValueError("rates, bin_s and prior must be positive")
        rates = rates.reshape(self.bins * K, K)
        totals = rates.sum(1)

        self.arena = arena = Arena()
        self.rows = <Row*>arena.take(len(rates) * sizeof(Row))
        for i, total in enumerate(totals):
            self.rows[i].rate = total
        self.visited = <int32_t*>arena.take(len(rates) * sizeof(int32_t))
        self.destinations = arena.vectors(len(rates) * self.groups)
        shares = rates / np.maximum(totals, 1e-30)[:, None]
        arena.last().reshape(len(rates), self.groups * LANES)[:, :K] = shares
        self.prior = arena.vectors(self.groups)
        self.prior_array = arena.last()[:K]
        self.prior_array[:] = prior / prior.sum()
        self.bins_per_second = <float*>arena.vectors(self.groups)
        arena.last()[:K] = 1 / bin_s
        self.log_evidence = arena.vectors(self.groups)
        self.evidence_array = arena.last()[:K]
        self.evidence = arena.vectors(self.groups)
        self.predicted = arena.vectors(self.groups)

    cdef void begin(self, float dt, bint informed) noexcept nogil:
        """Start a step. Evidence with a NaN or without a finite best is ignored."""
        cdef const float* given = <const float*>self.log_evidence
        cdef float best = -INFINITY
        cdef int k
        self.step += 1
        self.dt = dt
        self.visited_count = 0
        if informed:
            for k in range(self.size):
                best = max(best, given[k])
                informed &= given[k] == given[k]
        self.informed = informed and isfinite(best)
        for k in range(self.groups):
            if self.informed:
                self.evidence[k] = vexp(
                    -vmax(-vmax(self.log_evidence[k] - splat(best), splat(FAINTEST)), splat(0))
                )
            else:
                self.evidence[k] = splat(1)

    cdef inline int row_of(self, int cluster, float dwell, float mass) noexcept nogil:
        """Find the row for particles that hold `mass`, and bring it up to this step."""
        cdef float position = min(dwell * self.bins_per_second[cluster], self.bins - 1)
        cdef int index = <int>position * self.size + cluster
        cdef Row* row = self.rows + index
        cdef float staying
        if row.step != self.step:
            row.step = self.step
            row.mass = 0
            self.visited[self.visited_count] = index
            self.visited_count += 1
            if row.dt != self.dt:
                row.dt = self.dt
                row.leave = -expm1f(-row.rate * self.dt)
            row.onward = self.expected(self.destinations + index * self.groups)
            staying = (1 - row.leave) * (<float*>self.evidence)[cluster]
            row.support = staying + row.leave * row.onward
            row.stay = staying / row.support
        row.mass += mass
        return index

    cdef inline float expected(self, const vf* shares) noexcept nogil:
        return vsum(dot(shares, self.evidence, self.groups)) if self.informed else 1

    cdef inline int draw(self, const vf* shares, float target) noexcept nogil:
        """The first cluster at which the running sum of share times evidence passes `target`."""
        cdef int k, group = 0, passed = 0
        cdef vf products = shares[0] * self.evidence[0]
        cdef float total = vsum(products)
        while target >= total and group + 1 < self.groups:
            target -= total
            group += 1
            products = shares[group] * self.evidence[group]
            total = vsum(products)
        for k in range(LANES):
            target -= (<float*>&products)[k]
            passed += target >= 0
        k = min(group * LANES + passed, self.size - 1)
        while k and (<const float*>shares)[k] == 0:  # rounding carried it past the last choice
            k -= 1
        return k

    cdef inline int destination(self, int index, float u) noexcept nogil:
        """Where a particle goes when its uniform draw `u` was too high for it to stay."""
        cdef Row* row = self.rows + index
        cdef float target = (u - row.stay) / (1 - row.stay) * row.onward
        return self.draw(self.destinations + index * self.groups, target)

    cdef float klda(self) noexcept nogil:
        """Symmetric divergence of the predicted clusters from the evidence (Slavic 7.11)."""
        cdef float* predicted = <float*>self.predicted
        cdef float* evidence = <float*>self.evidence
        cdef float mass = 0, seen = 0, floor = KLDA_SMOOTHING / self.size
        cdef vf p, q, total = splat(0)
        cdef Row* row
        cdef int i, k, index
        if not self.informed or not self.visited_count:
            return NAN
        memset(predicted, 0, self.groups * sizeof(vf))
        for i in range(self.visited_count):
            index = self.visited[i]
            row = self.rows + index
            p = splat(row.mass * row.leave)
            for k in range(self.groups):
                self.predicted[k] += p * self.destinations[index * self.groups + k]
            predicted[index % self.size] += row.mass * (1 - row.leave)
            mass += row.mass
        for k in range(self.size, self.groups * LANES):
            evidence[k] = 0
        for k in range(self.groups):
            seen += vsum(self.evidence[k])
        for k in range(self.groups):
            p = self.predicted[k] * splat((1 - KLDA_SMOOTHING) / mass) + splat(floor)
            q = self.evidence[k] * splat((1 - KLDA_SMOOTHING) / seen) + splat(floor)
            total += (p - q) * vlog(p / q)
        return vsum(total)
