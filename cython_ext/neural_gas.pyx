# Growing Neural Gas (Fritzke, 1995).

cdef float WINNER_RATE = 0.05
cdef float NEIGHBOUR_RATE = 0.0006
cdef float ERROR_DECAY = 0.5  # for each node added
cdef int OLDEST_EDGE = 40  # in wins of a node at either end


@cython.final
cdef class NeuralGas:
    """A graph of nodes that spreads over the samples, one node at a time. See `_api.pyi`."""

    cdef readonly int size
    cdef int capacity
    cdef float[:, ::1] columns  # a column for each node, so that distances vectorise
    cdef float[::1] error, distance
    cdef int32_t[:, ::1] age  # of the edge between two nodes, or 0 where there is none

    def __cinit__(self, first_two, int capacity):
        if capacity < 2 or np.ndim(first_two) != 2 or len(first_two) != 2:
            raise ValueError("needs two starting nodes, and room for them")
        columns = np.zeros((np.shape(first_two)[1], capacity), np.float32)
        columns[:, :2] = np.transpose(first_two)
        self.columns, self.size, self.capacity = columns, 2, capacity
        self.error = np.zeros(capacity, np.float32)
        self.distance = np.zeros(capacity, np.float32)
        self.age = np.zeros((capacity, capacity), np.int32)

    @property
    def nodes(self):
        return np.array(self.columns[:, :self.size]).T

    def adapt(self, const float[:, ::1] samples):
        """Move the nodes towards each sample in turn."""
        cdef Py_ssize_t i
        if samples.shape[1] != self.columns.shape[0]:
            raise ValueError("the samples and the nodes differ in size")
        with nogil:
            for i in range(samples.shape[0]):
                self.present(&samples[i, 0])

    def grow(self):
        """Add a node between the one with the most error and its worst neighbour."""
        if self.size == self.capacity:
            raise ValueError("the graph is full")
        error, columns = np.asarray(self.error)[:self.size], np.asarray(self.columns)
        cdef int new = self.size, worst = error.argmax()
        cdef int other = np.where(np.asarray(self.age)[worst, :new] > 0, error, -1).argmax()
        columns[:, new] = (columns[:, worst] + columns[:, other]) / 2
        self.join(worst, other, 0)
        self.join(worst, new, 1)
        self.join(other, new, 1)
        error *= ERROR_DECAY
        self.error[worst] /= 2
        self.error[other] /= 2
        self.error[new] = self.error[worst]
        self.size += 1

    cdef inline void join(self, int a, int b, int age) noexcept nogil:
        self.age[a, b] = age
        self.age[b, a] = age

    cdef inline void move(self, int node, const float* sample, float rate) noexcept nogil:
        cdef int i
        for i in range(self.columns.shape[0]):
            self.columns[i, node] += rate * (sample[i] - self.columns[i, node])

    cdef void present(self, const float* sample) noexcept nogil:
        cdef float* distance = &self.distance[0]
        cdef const float* column
        cdef float value
        cdef int i, k, first = 0, second = 1, size = self.size
        memset(distance, 0, size * sizeof(float))
        for i in range(self.columns.shape[0]):
            column, value = &self.columns[i, 0], sample[i]
            for k in range(size):
                distance[k] += (column[k] - value) * (column[k] - value)
        if distance[1] < distance[0]:
            first, second = 1, 0
        for k in range(2, size):
            if distance[k] < distance[first]:
                first, second = k, first
            elif distance[k] < distance[second]:
                second = k
        self.error[first] += distance[first]
        self.move(first, sample, WINNER_RATE)
        for k in range(size):
            if self.age[first, k]:
                self.move(k, sample, NEIGHBOUR_RATE)
                self.join(first, k, (self.age[first, k] + 1) % (OLDEST_EDGE + 1))
        self.join(first, second, 1)
