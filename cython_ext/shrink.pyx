# A camera frame to the encoder's input, in one pass over the frame.


@cython.final
cdef class Shrinker:
    """Area-average an 8-bit, three-channel image into planar floats. See `_api.pyi`."""

    cdef float[::1] totals  # for one row of output, at the input's width
    cdef int32_t[:, ::1] spans  # of each column: its first and last pixel, and their overlaps
    cdef int width, height

    def __cinit__(self, int width, int height):
        if width < 1 or height < 1:
            raise ValueError("the image is empty")
        self.width, self.height = width, height
        self.totals = np.zeros(3 * width + 1, np.float32)
        self.divide(1)

    cdef divide(self, int columns):
        cdef int column, first, last
        self.spans = np.zeros((columns, 4), np.int32)
        for column in range(columns):
            first, last = column * self.width // columns, ((column + 1) * self.width - 1) // columns
            self.spans[column, 0], self.spans[column, 1] = first, last
            self.spans[column, 2] = overlap(first, self.width, column, columns)
            self.spans[column, 3] = overlap(last, self.width, column, columns) * (last > first)

    def __call__(self, const uint8_t[:, :, ::1] image, float[:, :, ::1] out):
        if (image.shape[0], image.shape[1], image.shape[2]) != (self.height, self.width, 3):
            raise ValueError(f"the image is not {self.width}x{self.height} with three channels")
        if out.shape[0] != 3:
            raise ValueError("the output needs three planes")
        if self.spans.shape[0] != out.shape[2]:
            self.divide(out.shape[2])
        cdef int row
        with nogil:
            for row in range(out.shape[1]):
                self.sum_rows(&image[0, 0, 0], row, out.shape[1])
                self.sum_columns(&out[0, row, 0], out.shape[2], out.shape[1] * out.shape[2])

    cdef inline void sum_rows(self, const uint8_t* image, int row, int rows) noexcept nogil:
        cdef float* totals = &self.totals[0]
        cdef const uint8_t* line
        cdef int x, length = 3 * self.width, y = row * self.height // rows
        cdef float weight
        memset(totals, 0, length * sizeof(float))
        while y * rows < (row + 1) * self.height:
            weight = overlap(y, self.height, row, rows) / <float>self.height
            line = image + <Py_ssize_t>y * length
            if y * rows >= row * self.height and (y + 4) * rows <= (row + 1) * self.height:
                for x in range(length):  # four whole lines, added as integers
                    totals[x] += weight * <uint16_t>(
                        line[x] + line[x + length] + line[x + 2 * length] + line[x + 3 * length]
                    )
                y += 4
            else:
                for x in range(length):
                    totals[x] += weight * line[x]
                y += 1

    cdef inline void sum_columns(self, float* out, int columns, int plane) noexcept nogil:
        cdef const float* totals = &self.totals[0]
        cdef float sums[4]  # blue, green, red and a spare, to fill a vector
        cdef float head, tail, scale = 1.0 / self.width
        cdef int x, c, column, first, last
        for column in range(columns):
            first, last = self.spans[column, 0], self.spans[column, 1]
            head, tail = self.spans[column, 2], self.spans[column, 3]
            for c in range(4):
                sums[c] = 0
            for x in range(first + 1, last):
                for c in range(4):
                    sums[c] += totals[3 * x + c]
            for c in range(4):
                sums[c] *= columns
                sums[c] += head * totals[3 * first + c] + tail * totals[3 * last + c]
            for c in range(3):
                # Whole numbers, so that learning loses nothing by storing these as bytes.
                out[column + c * plane] = <int>(sums[c] * scale + 0.5)


cdef inline int overlap(int pixel, int pixels, int cell, int cells) noexcept nogil:
    """How much of a cell a pixel covers, where the whole cell is `pixels`."""
    return min((pixel + 1) * cells, (cell + 1) * pixels) - max(pixel * cells, cell * pixels)
