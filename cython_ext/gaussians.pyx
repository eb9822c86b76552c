# How well a sample fits each cluster, one cluster in each slot.


@cython.final
cdef class ClusterScores(Stateful):
    """Heavy-tailed log likelihoods of a sample under every cluster. See `_api.pyi`."""

    cdef readonly object sample, scores, residual

    cdef Arena arena
    cdef float[::1] best
    cdef int size, n, width, feature_group_count
    cdef bint diagonal
    cdef vf* table
    cdef vf* value
    cdef vf* offset
    cdef vf* score_data
    cdef float* sample_data
    cdef float* residual_data
    cdef float* own
    cdef double* sums
    cdef float* dofs
    cdef int32_t* sizes

    def __cinit__(self, mean, cov, feature_groups):
        sizes, dofs = zip(*feature_groups)
        self.size, self.n, self.feature_group_count = len(mean), sum(sizes), len(sizes)
        if not self.size or min(sizes) < 1 or min(dofs) <= 0:
            raise ValueError("needs a cluster, and feature groups of positive size and dof")
        mean = shaped("mean", mean, (self.size, self.n))
        self.diagonal = np.ndim(cov) == 2
        if self.diagonal:
            variance = shaped("cov", cov, (self.size, self.n))
            if (variance <= 0).any():
                raise ValueError("cov must be positive")
            whitening = scale = variance ** -0.5
        else:
            inverse = np.linalg.inv(np.linalg.cholesky(shaped("cov", cov, (*mean.shape, self.n))))
            whitening, scale = packed(inverse), np.einsum("kii->ki", inverse)
        rows = np.hstack([np.log(scale).sum(1, keepdims=True), mean, whitening])
        self.width = rows.shape[1]

        self.arena = arena = Arena()
        self.table, self.best = arena.table(rows), np.zeros(1, np.float32)
        self.value, self.offset = arena.vectors(self.n), arena.vectors(self.n)
        self.score_data = arena.vectors(groups_of(self.size))
        self.scores = arena.last()[:self.size]
        self.sample_data = <float*>arena.take(self.n * sizeof(float))
        self.sample = arena.last()
        self.residual_data = <float*>arena.take(self.n * sizeof(float))
        self.residual = arena.last()
        self.own = <float*>arena.take(self.n * sizeof(float))
        self.sums = <double*>arena.take(self.n * sizeof(double))
        self.dofs = <float*>arena.take(self.feature_group_count * sizeof(float))
        arena.last()[:] = dofs
        self.sizes = <int32_t*>arena.take(self.feature_group_count * sizeof(int32_t))
        arena.last(np.int32)[:] = sizes

    @property
    def best_score(self):
        return self.best[0]

    cdef tuple memory(self):
        return self.sample, self.scores, self.residual, self.best

    def match(self):
        """Score `sample`, and return the cluster that fits best."""
        cdef const float* scores = <const float*>self.score_data
        cdef vf highest = splat(-INFINITY)
        cdef int k, best = 0
        with nogil:
            for k in range(self.n):
                self.value[k] = splat(clipped(self.sample_data[k]))
            for k in range(groups_of(self.size)):
                self.score_data[k] = self.score(k, -1, NULL)
                highest = vmax(self.score_data[k], highest)
            self.best[0] = vhighest(highest)
            while best + 1 < self.size and scores[best] < self.best[0]:
                best += 1
            self.score(best // SLOTS, best % SLOTS, self.residual_data)
        return best

    def mean_residual(self, SwitchingFilter particles not None):
        cdef Hypotheses hypotheses = particles.new
        cdef double squares, share, total = 0
        cdef int i, j, cluster
        if particles.chain.size != self.size:
            raise ValueError("the particles are over other clusters")
        with nogil:
            memset(self.sums, 0, self.n * sizeof(double))
            for i in range(hypotheses.size):
                cluster = hypotheses.cluster[i]
                self.score(cluster // SLOTS, cluster % SLOTS, self.own)
                squares = 0
                for j in range(self.n):
                    squares += <double>self.own[j] * self.own[j]
                share = hypotheses.weight[i] * explaining_share(squares)
                total += share
                for j in range(self.n):
                    self.sums[j] += share * self.own[j]
        return [self.sums[j] / total for j in range(self.n)]

    cdef inline vf score(self, int group, int slot, float* residual) noexcept nogil:
        """Score one group of clusters, and write the `residual` of the one in `slot`, if any."""
        cdef const vf* row = self.table + group * self.width
        cdef const vf* whitening = row + 1 + self.n
        cdef vf z, distance, total = row[0]
        cdef int i, feature_group, start = 0
        for i in range(self.n):
            self.offset[i] = self.value[i] - row[1 + i]
        for feature_group in range(self.feature_group_count):
            distance = splat(0)
            for i in range(start, start + self.sizes[feature_group]):
                if self.diagonal:
                    z = whitening[i] * self.offset[i]
                else:
                    z = dot(whitening + triangle(i), self.offset, i + 1)
                if slot >= 0:
                    residual[i] = (<float*>&z)[slot]
                distance += z * z
            total += log_student(distance, self.sizes[feature_group], self.dofs[feature_group])
            start += self.sizes[feature_group]
        return total
