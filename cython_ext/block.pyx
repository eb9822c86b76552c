# The continuous level: one Gaussian for each hypothesis, with its Kalman prediction and update.

cdef float LONGEST_STRIDE = 1.25  # in ticks; a longer step is split
cdef int MOST_STRIDES = 8
cdef float LEAST_NOISE = 1e-9

cdef enum:
    # Sums over hypotheses, which are followed by the predicted observation.
    INNOVATION, OBSERVATION_ERROR, STATE_ERROR, DB1, DB2, SUMS


cdef inline int padded_side(int n) noexcept nogil:
    return (n + 3) // 4 * 4


cdef object packed(matrices):
    rows, columns = np.tril_indices(matrices.shape[2])
    return matrices[:, rows, columns]


cdef object padded(array, shape):
    return np.pad(array, [(0, 0)] + [(0, to - at) for to, at in zip(shape, array.shape[1:])])


@cython.final
cdef class BlockFilter:
    """One block of a `SwitchingFilter`: its inputs for the next step and results of the last."""

    cdef readonly object y, noise, mean, variance, predicted
    cdef readonly float innovation, observation_error, state_error, db1, db2

    cdef Arena arena
    cdef BlockFilter source
    cdef int n, side, m, groups, state_width, sensor_width, present
    cdef int strides, C_at, D_at, hidden
    cdef bint dense, signals
    cdef float tick_s, stride, dof, weight
    cdef float* y_data
    cdef float* noise_data
    cdef float* mean_data
    cdef float* variance_data
    cdef float* predicted_data
    # Two generations of hypotheses. In both, the clusters' own Gaussians follow the last group.
    cdef vf* before
    cdef vf* after
    cdef vf* motion_table
    cdef vf* sensor_table
    cdef vf* network_table
    cdef vf* network
    cdef vf* cluster_log_determinants
    cdef vf* motion
    cdef vf* sensor
    cdef vf* scratch
    cdef vf* prior_mean
    cdef vf* Pc
    cdef vf* gains
    cdef vf* sums

    def __cinit__(self, spec, int K, int particles, BlockFilter source):
        if np.ndim(spec.mean) != 2 or np.ndim(spec.R) != 2:
            raise ValueError("mean and R need a row for each cluster")
        self.n = n = np.shape(spec.mean)[1]
        self.m = m = np.shape(spec.R)[1]
        self.side = side = padded_side(n)
        self.dense, self.signals, self.source = spec.C is not None, spec.signals, source
        self.tick_s, self.dof, self.weight = spec.tick_s, spec.dof, spec.weight
        if not (n and m and (self.dense or m <= n)):
            raise ValueError(f"cannot observe {m} values of a state of {n}")
        if not (self.tick_s > 0 and self.dof > 0 and 0 <= self.weight < INFINITY):
            raise ValueError("tick_s, dof and weight must be positive")

        def square(name):
            return padded(shaped(name, getattr(spec, name), (K, n, n)), (side, side))

        def vector(name):
            return padded(shaped(name, getattr(spec, name), (K, n)), (side,))

        R = shaped("R", spec.R, (K, m))
        cov, Q = square("cov"), square("Q")
        spreads = np.linalg.eigvalsh(cov[:, :n, :n])
        if (R < 0).any() or (spreads <= 0).any() or (np.einsum("kii->ki", Q) < 0).any():
            raise ValueError("R, Q and cov must be covariances")
        offset = np.zeros((K, m)) if spec.d is None else shaped("d", spec.d, (K, m))
        maps = []
        if self.dense:
            maps.append(shaped("C", spec.C, (K, m, n)))
        if source is not None:
            maps.append(shaped("D", spec.D, (K, m, source.n)))
            offset = offset - shaped("E", spec.E, (K, m))
        sensors = np.concatenate([R[..., None], offset[..., None], *maps], 2)
        motions = np.hstack([square("A").reshape(K, side * side), vector("b"), packed(Q)])
        states = np.hstack([vector("mean"), packed(cov)])
        self.C_at, self.D_at = 2, 2 + n * self.dense
        self.sensor_width = sensors.shape[2]
        self.state_width = states.shape[1]
        self.groups = groups_of(particles)
        self.allocate(states, motions, sensors.reshape(K, m * self.sensor_width), spreads)
        if spec.W1 is not None:
            self.add_networks(spec, K, n)

    cdef add_networks(self, spec, int K, int n):
        if np.ndim(spec.b1) != 2:
            raise ValueError("b1 needs a row for each cluster")
        self.hidden = hidden = np.shape(spec.b1)[1]
        shapes = {"W1": (K, hidden, n), "b1": (K, hidden), "W2": (K, n, hidden)}
        rows = np.hstack([shaped(k, getattr(spec, k), v).reshape(K, -1) for k, v in shapes.items()])
        self.network_table = self.arena.table(rows)
        self.network = self.arena.vectors(rows.shape[1] + unscented_scratch(n, hidden))

    cdef allocate(self, states, motions, sensors, spreads):
        self.arena = arena = Arena()
        self.before = arena.table(states, self.groups)
        self.after = arena.table(states, self.groups)
        self.motion_table = arena.table(motions)
        self.sensor_table = arena.table(sensors)
        self.cluster_log_determinants = arena.table(np.log(spreads).sum(1, keepdims=True))
        self.motion = arena.vectors(motions.shape[1])
        self.sensor = arena.vectors(self.sensor_width)
        self.scratch = arena.vectors(2 * self.side * self.side)
        self.prior_mean = arena.vectors(self.side)
        self.Pc, self.gains = arena.vectors(RANK * self.n), arena.vectors(RANK * self.n)
        self.sums = arena.vectors(SUMS + self.m)
        self.y_data = <float*>arena.take(self.m * sizeof(float))
        self.y = arena.last()
        self.y[:] = NAN
        self.noise_data = <float*>arena.take(self.m * sizeof(float))
        self.noise = arena.last()
        self.predicted_data = <float*>arena.take(self.m * sizeof(float))
        self.predicted = arena.last()
        self.mean_data = <float*>arena.take(self.n * sizeof(float))
        self.mean = arena.last()
        self.variance_data = <float*>arena.take(self.n * sizeof(float))
        self.variance = arena.last()

    def gaussian(self, int hypothesis):
        """The mean and covariance of one hypothesis."""
        if not 0 <= hypothesis < self.groups * SLOTS:
            raise IndexError(hypothesis)
        values = np.array([self.cell(hypothesis, i)[0] for i in range(self.state_width)])
        P = np.zeros((self.n, self.n))
        P[np.tril_indices(self.n)] = values[self.side:self.side + triangle(self.n)]
        return values[:self.n], P + np.tril(P, -1).T

    cdef list save(self, int size):
        """A row for each of `size` hypotheses, the results of the last step, and the arrays."""
        cdef float[:, ::1] rows = np.empty((size, self.state_width), np.float32)
        cdef int i, j
        for i in range(size):
            for j in range(self.state_width):
                rows[i, j] = self.cell(i, j)[0]
        results = self.innovation, self.observation_error, self.state_error, self.db1, self.db2
        arrays = self.y, self.noise, self.predicted, self.mean, self.variance
        return [np.asarray(rows), np.array(results), np.concatenate(arrays)]

    cdef load(self, int size, states, results, arrays):
        cdef const double[:, :] rows = shaped_loosely(states, (size, self.state_width))
        cdef int i, j
        self.innovation, self.observation_error, self.state_error, self.db1, self.db2 = (
            shaped_loosely(results, (5,))
        )
        self.y[:], self.noise[:], self.predicted[:], self.mean[:], self.variance[:] = np.split(
            shaped_loosely(arrays, (3 * self.m + 2 * self.n,)),
            np.cumsum([self.m, self.m, self.m, self.n]),
        )
        for i in range(size):
            for j in range(self.state_width):
                self.cell(i, j)[0] = rows[i, j]

    cdef inline float* cell(self, int hypothesis, int column) noexcept nogil:
        cdef vf* group = self.after + hypothesis // SLOTS * self.state_width
        return <float*>(group + column) + hypothesis % SLOTS

    cdef void begin(self, float dt) noexcept nogil:
        cdef float ticks = min(dt / self.tick_s, MOST_STRIDES * LONGEST_STRIDE)
        cdef int i
        self.before, self.after = self.after, self.before
        self.strides = <int>ceil(ticks / LONGEST_STRIDE)
        self.stride = ticks / max(self.strides, 1)
        self.present = 0
        for i in range(self.m):
            self.present += self.observes(i)
        if self.signals:
            memset(self.sums, 0, (SUMS + self.m) * sizeof(vf))

    cdef inline bint observes(self, int i) noexcept nogil:
        return isfinite(self.y_data[i]) != 0 and 0 <= self.noise_data[i] <= LARGEST

    cdef inline vf advance(
        self, int group, const Selection* parents, const Selection* clusters, vf share
    ) noexcept nogil:
        """Predict and update one group of hypotheses, and return their log likelihoods."""
        # For 2-D odometry and for video, a constant size lets the compiler unroll every loop.
        if self.n == 4:
            return self.advance_sized(group, parents, clusters, share, 4)
        if self.n == 8:
            return self.advance_sized(group, parents, clusters, share, 8)
        return self.advance_sized(group, parents, clusters, share, self.n)

    cdef inline vf advance_sized(
        self, int group, const Selection* parents, const Selection* clusters, vf share, int n
    ) noexcept nogil:
        cdef int i, side = padded_side(n)
        cdef int state_width = side + triangle(side), motion_width = side * side + state_width
        cdef vf* x = self.after + group * state_width
        cdef vf* P = x + side
        cdef vf* A = self.motion
        cdef vf* b = A + side * side
        cdef vf log_det_P = splat(0)
        gather(x, self.before, state_width, state_width, parents)
        gather(A, self.motion_table, motion_width, motion_width, clusters)
        if self.stride != 1:
            for i in range(motion_width):
                A[i] *= splat(self.stride)
            for i in range(n):
                A[i * side + i] += splat(1 - self.stride)
        if not self.hidden:
            for _ in range(self.strides):
                predict(x, P, A, b, b + side, side, self.scratch)
        else:
            self.predict_by_network(x, clusters)
        if self.signals:
            memcpy(self.prior_mean, x, n * sizeof(vf))
            self.sums[DB2] += share * self.distance_to_cluster(x, P, clusters, &log_det_P)
        return self.update(x, P, n, group, clusters, share, log_det_P)

    cdef void predict_by_network(self, vf* x, const Selection* clusters) noexcept nogil:
        if self.n == 8 and self.hidden == 16:  # the video's
            self.predict_by_network_sized(x, clusters, 8, 16)
        else:
            self.predict_by_network_sized(x, clusters, self.n, self.hidden)

    cdef inline void predict_by_network_sized(
        self, vf* x, const Selection* clusters, int n, int hidden
    ) noexcept nogil:
        cdef int i, side = padded_side(n), width = hidden * (2 * n + 1)
        cdef const vf* b = self.motion + side * side
        gather(self.network, self.network_table, width, width, clusters)
        for i in range(hidden * (n + 1), width):
            self.network[i] *= splat(self.stride)
        for _ in range(self.strides):
            predict_unscented(
                x, x + side, self.motion, b, b + side, self.network, n, side, hidden,
                self.network + width,
            )

    cdef inline vf distance_to_cluster(
        self, const vf* x, const vf* P, const Selection* clusters, vf* log_det_P
    ) noexcept nogil:
        """Db2: Bhattacharyya distance from the prediction to the cluster (Slavic 3.29)."""
        cdef const vf* table = self.before + self.groups * self.state_width
        cdef vf* v = self.scratch
        cdef vf* S = v + self.side
        cdef vf distance, log_det_S, log_det_cluster = splat(0)
        cdef int i
        gather(v, table, self.state_width, self.state_width, clusters)
        gather(&log_det_cluster, self.cluster_log_determinants, 1, 1, clusters)
        for i in range(self.n):
            v[i] -= x[i]
        for i in range(triangle(self.n)):
            S[i] = splat(0.5) * (S[i] + P[i])
        distance = eliminate(S, v, self.n, &log_det_S)
        memcpy(S, P, triangle(self.n) * sizeof(vf))
        eliminate(S, v, self.n, log_det_P)
        return (
            splat(0.125) * distance
            + splat(0.5) * log_det_S
            - splat(0.25) * (log_det_P[0] + log_det_cluster)
        )

    cdef inline vf update(
        self, vf* x, vf* P, int n, int group, const Selection* clusters, vf share, vf log_det_P
    ) noexcept nogil:
        """With a diagonal R, updating by one observed value at a time is exact.

        Passes over a large P cost more than their arithmetic, so its updates wait for each other.
        """
        cdef vf* sensor = self.sensor
        cdef const vf* c = sensor + self.C_at
        cdef vf* gains = self.gains
        cdef vf* columns = self.Pc
        cdef vf* Pc
        cdef vf K
        cdef vf y, R, S, inverse_S, v, expected = splat(0)
        cdef vf distance = splat(0), error = splat(0), log_det_S = splat(0), log_det_R = splat(0)
        cdef int i, j, k, waiting = 0, width = self.sensor_width
        for i in range(self.m):
            gather(sensor, self.sensor_table + i * width, self.m * width, width, clusters)
            if self.signals:
                expected = dot(c, self.prior_mean, n) if self.dense else self.prior_mean[i]
                self.sums[SUMS + i] += share * (expected + sensor[1])
            if not self.observes(i):
                continue
            y = splat(clipped(self.y_data[i])) - sensor[1]
            if self.source is not None:
                y += dot(
                    sensor + self.D_at,
                    self.source.after + group * self.source.state_width,
                    self.source.n,
                )
            Pc = columns + waiting * n
            if self.dense:
                multiply_packed(Pc, P, c, n)
            else:
                column_of(Pc, P, i, n)
            for k in range(waiting):
                S = dot(c, columns + k * n, n) if self.dense else columns[k * n + i]
                for j in range(n):
                    Pc[j] -= gains[k * n + j] * S
            S = dot(c, Pc, n) if self.dense else Pc[i]
            v = y - (dot(c, x, n) if self.dense else x[i])
            R = sensor[0] + splat(self.noise_data[i] + LEAST_NOISE)
            S = vmax(S, splat(0)) + R
            inverse_S = splat(1) / S
            for j in range(n):
                K = Pc[j] * inverse_S
                gains[waiting * n + j] = K
                x[j] += K * v
            if n <= 8:
                subtract_outer(P, gains, Pc, 1, n)
            elif waiting == RANK - 1:
                subtract_outer(P, gains, columns, RANK, n)
                waiting = 0
            else:
                waiting += 1
            distance += v * v * inverse_S
            log_det_S += vlog(S)
            if self.signals:
                error += (y - expected) * (y - expected)
                log_det_R += vlog(R)
        if waiting:
            subtract_outer(P, gains, columns, waiting, n)
        if self.signals:
            self.sums[INNOVATION] += share * distance
            self.sums[OBSERVATION_ERROR] += share * error
            for i in range(n):
                v = x[i] - self.prior_mean[i]
                self.sums[STATE_ERROR] += share * v * v
            # Slavic 3.30. The mean of the two covariances is S / 2.
            self.sums[DB1] += share * (
                splat(0.25) * (distance - log_det_P - log_det_R)
                + splat(0.5) * (log_det_S - splat(n * log(2)))
            )
        return splat(self.weight) * (
            log_student(distance, self.present, self.dof) - splat(0.5) * log_det_S
        )

    cdef bint finish(self, const vf* weights, int groups) noexcept nogil:
        """Work out the block's results, and return whether they are finite."""
        cdef const vf* x
        cdef vf total, v
        cdef float check = 0
        cdef int i, group
        for i in range(self.n):
            total = splat(0)
            for group in range(groups):
                total += weights[group] * self.after[group * self.state_width + i]
            self.mean_data[i] = vsum(total)
            check += self.mean_data[i]
        if not self.signals:
            return isfinite(check)
        for i in range(self.n):
            total = splat(0)
            for group in range(groups):
                x = self.after + group * self.state_width
                v = x[i] - splat(self.mean_data[i])
                total += weights[group] * (v * v + x[self.side + triangle(i) + i])
            self.variance_data[i] = vsum(total)
            check += self.variance_data[i]
        for i in range(self.m):
            self.predicted_data[i] = vsum(self.sums[SUMS + i])
        self.db2 = vsum(self.sums[DB2])
        self.innovation = self.observation_error = self.state_error = self.db1 = NAN
        if self.present:
            self.innovation = vsum(self.sums[INNOVATION]) / self.present
            self.observation_error = vsum(self.sums[OBSERVATION_ERROR]) / self.present
            self.state_error = vsum(self.sums[STATE_ERROR]) / self.n
        if self.present == self.n and not self.dense:
            self.db1 = vsum(self.sums[DB1])
        return isfinite(check)
