# Saving and loading what a kernel remembers. No layout depends on the width of the vectors.


cdef object shaped_loosely(saved, shape):
    """`saved` as an array of this shape. Unlike a table, it may hold NaN."""
    array = np.asarray(saved, np.float64)
    if array.shape != shape:
        raise ValueError("the saved state is of a kernel of another size")
    return array


cdef class Stateful:
    """A kernel whose results depend on earlier calls. See `_api.pyi`."""

    cdef tuple memory(self):
        """The arrays that hold all that it remembers."""
        raise NotImplementedError

    def save(self):
        return [np.array(part) for part in self.memory()]

    def load(self, saved):
        parts = [np.asarray(part) for part in self.memory()]
        for part, values in zip(parts, saved, strict=True):
            part[...] = shaped_loosely(values, part.shape)
