# The discrete level: which cluster comes next, given the time spent in this one and the evidence.

cdef float FAINTEST = -40  # log evidence, relative to the best cluster's
cdef float KLDA_SMOOTHING = 1e-3  # probability spread over all clusters, to keep KLDA finite


@cython.final
cdef class Chain:
    """A semi-Markov chain in continuous time (Slavic 3.9, normalised and in seconds).

    It has a row for each dwell bin and cluster.
    """

    cdef Arena arena
    cdef int size, groups, bins, visited_count
    cdef bint informed
    cdef float dt
    cdef float* rate  # of leaving, per second
    cdef float* keep  # probability of staying, before the evidence
    cdef float* stay  # the same, given the evidence
    cdef float* support  # the expected evidence, by which a particle's weight is multiplied
    cdef float* onward  # the expected evidence of the clusters that it may move to
    cdef float* mass  # of the particles in the row, or 0 if none has been seen in this step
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
        rates = shaped("rates", rates, (self.bins, K, K), np.float32)
        bin_s, prior = shaped("bin_s", spec.bin_s, (K,)), shaped("prior", spec.prior, (K,))
        if rates.min() < 0 or (bin_s < 1e-6).any() or (prior <= 0).any():
            raise ValueError("rates, bin_s and prior must be positive")

        self.arena = arena = Arena()
        self.destinations = arena.vectors(self.bins * K * self.groups)
        shares = arena.last().reshape(self.bins, K, self.groups * SLOTS)
        shares[..., :K] = rates
        shares[:, np.arange(K), np.arange(K)] = 0
        totals = shares.sum(2, keepdims=True)
        shares /= np.maximum(totals, 1e-30)
        self.rate = self.column()
        arena.last()[:totals.size] = totals.ravel()
        self.keep, self.stay, self.support = self.column(), self.column(), self.column()
        self.onward, self.mass, self.visited = self.column(), self.column(), <int32_t*>self.column()
        self.dt = NAN
        self.prior = arena.vectors(self.groups)
        self.prior_array = arena.last()[:K]
        self.prior_array[:] = prior / prior.sum()
        self.bins_per_second = <float*>arena.vectors(self.groups)
        arena.last()[:K] = 1 / bin_s
        self.log_evidence = arena.vectors(self.groups)
        arena.last()[K:] = -INFINITY
        self.evidence_array = arena.last()[:K]
        self.evidence = arena.vectors(self.groups)
        self.predicted = arena.vectors(self.groups)

    cdef float* column(self) except NULL:
        return <float*>self.arena.vectors(groups_of(self.bins * self.size))

    cdef inline void begin(self, float dt, bint informed) noexcept nogil:
        """Start a step. Evidence with a NaN or without a finite best is ignored."""
        cdef vf highest = splat(-INFINITY), check = splat(0), given
        cdef float best = NAN
        cdef int k
        for k in range(self.visited_count):
            self.mass[self.visited[k]] = 0
        self.visited_count = 0
        if dt != self.dt:
            self.dt = dt
            for k in range(groups_of(self.bins * self.size)):
                (<vf*>self.keep)[k] = vexp(vmax((<vf*>self.rate)[k] * splat(-dt), splat(FAINTEST)))
        if informed:
            for k in range(self.groups):
                highest = vmax(highest, self.log_evidence[k])
                check += vmax(self.log_evidence[k], splat(0))
            best = vhighest(highest) + 0 * vsum(check)
        self.informed = isfinite(best) != 0
        for k in range(self.groups):
            given = self.log_evidence[k] - splat(best)
            self.evidence[k] = vexp(vmax(given, splat(FAINTEST))) if self.informed else splat(1)

    cdef inline int row_of(self, int cluster, float dwell) noexcept nogil:
        cdef float position = min(dwell * self.bins_per_second[cluster], <float>(self.bins - 1))
        return <int>position * self.size + cluster

    cdef inline void visit(self, int row, int cluster, float mass) noexcept nogil:
        """Weigh a row by the evidence, for particles whose `mass` is above 0."""
        cdef float staying
        if self.mass[row] == 0:
            self.visited[self.visited_count] = row
            self.visited_count += 1
            self.onward[row] = self.expected(self.destinations + row * self.groups)
            staying = self.keep[row] * (<float*>self.evidence)[cluster]
            self.support[row] = staying + (1 - self.keep[row]) * self.onward[row]
            self.stay[row] = staying / self.support[row]
        self.mass[row] += mass

    cdef inline float expected(self, const vf* shares) noexcept nogil:
        return vsum(dot(shares, self.evidence, self.groups))

    cdef inline int draw(self, const vf* shares, float target) noexcept nogil:
        """The first cluster at which the running sum of share times evidence passes `target`."""
        cdef vf sums = splat(0), passed = splat(0)
        cdef int k
        for k in range(self.groups):
            sums = running_sum(shares[k] * self.evidence[k], sums)
            passed += at_most(sums, splat(target))
        k = min(<int>vsum(passed), self.size - 1)
        while k and (<const float*>shares)[k] == 0:  # rounding carried it past the last choice
            k -= 1
        return k

    cdef inline int destination(self, int row, float u) noexcept nogil:
        """Where a particle goes when its uniform draw `u` was too high for it to stay."""
        cdef float stay = self.stay[row] if self.informed else self.keep[row]
        cdef float onward = self.onward[row] if self.informed else 1
        return self.draw(self.destinations + row * self.groups, (u - stay) / (1 - stay) * onward)

    cdef float klda(self) noexcept nogil:
        """Symmetric divergence of the predicted clusters from the evidence (Slavic 7.11)."""
        cdef float* predicted = <float*>self.predicted
        cdef float mass = 0, seen = 0, floor = KLDA_SMOOTHING / self.size
        cdef vf p, q, total = splat(0)
        cdef int i, k, index
        if not self.informed or not self.visited_count:
            return NAN
        memset(predicted, 0, self.groups * sizeof(vf))
        for i in range(self.visited_count):
            index = self.visited[i]
            p = splat(self.mass[index] * (1 - self.keep[index]))
            for k in range(self.groups):
                self.predicted[k] += p * self.destinations[index * self.groups + k]
            predicted[index % self.size] += self.mass[index] * self.keep[index]
            mass += self.mass[index]
        for k in range(self.groups):
            seen += vsum(self.evidence[k])
        for k in range(self.groups):
            p = self.predicted[k] * splat((1 - KLDA_SMOOTHING) / mass) + splat(floor)
            q = self.evidence[k] * splat((1 - KLDA_SMOOTHING) / seen) + splat(floor)
            total += (p - q) * vlog(p / q)
        return vsum(total)
