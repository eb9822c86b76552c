# How unlike each patch of a frame is to the same place in the recordings.


cdef inline int32_t squared_distance(const uint8_t* a, const uint8_t* b, int size) noexcept nogil:
    cdef int32_t total = 0
    cdef int16_t difference
    cdef int i
    for i in range(size):
        difference = <int16_t>a[i] - <int16_t>b[i]
        total += difference * difference
    return total


@cython.final
cdef class PatchMatcher:
    """See `_api.pyi`."""

    cdef const uint8_t[:, :, :, ::1] recorded
    cdef int down, across

    def __cinit__(self, const uint8_t[:, :, :, ::1] recorded, int down, int across):
        if not (0 < recorded.shape[3] <= WIDEST and 0 <= down <= 100 and 0 <= across <= 100):
            raise ValueError("needs patches of 1 to 4,096 bytes, and a reach from 0 to 100")
        self.recorded, self.down, self.across = recorded, down, across

    def __call__(self, const uint8_t[:, :, ::1] patches, const int64_t[::1] views):
        cdef int i, row, column
        for i in range(3):
            if patches.shape[i] != self.recorded.shape[i + 1]:
                raise ValueError("needs patches like the recorded ones")
        for i in range(views.shape[0]):
            if not 0 <= views[i] < self.recorded.shape[0]:
                raise ValueError("needs the numbers of recorded views")
        result = np.full((patches.shape[0], patches.shape[1]), np.inf, np.float32)
        cdef float[:, ::1] least = result
        with nogil:
            for i in range(views.shape[0]):
                for row in range(patches.shape[0]):
                    for column in range(patches.shape[1]):
                        least[row, column] = min(
                            least[row, column],
                            self.nearest(&patches[row, column, 0], views[i], row, column),
                        )
        return result

    cdef inline float nearest(
        self, const uint8_t* patch, int64_t view, int row, int column
    ) noexcept nogil:
        cdef int bottom = min(row + self.down + 1, self.recorded.shape[1])
        cdef int right = min(column + self.across + 1, self.recorded.shape[2])
        cdef int y, x, size = self.recorded.shape[3]
        cdef float least = INFINITY
        for y in range(max(row - self.down, 0), bottom):
            for x in range(max(column - self.across, 0), right):
                least = min(least, squared_distance(patch, &self.recorded[view, y, x, 0], size))
        return least / size
