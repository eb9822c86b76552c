# Tables laid out across vector slots.
#
# A table with rows of `width` floats is stored in groups of SLOTS rows. Each group is `width`
# vectors, and slot i of each belongs to the group's row i. Rows are clusters or hypotheses.

cdef extern from "simd.h" nogil:
    enum:
        SLOTS
        TILE
    ctypedef float vf
    ctypedef int vi
    vf splat(float x)
    vf vmax(vf a, vf b)
    vf vsqrt(vf x)
    vf vfloat(vi x)
    float vsum(vf x)
    float vhighest(vf x)
    vf running_sum(vf x, vf before)
    vf at_most(vf a, vf b)
    uint32_t groups_from(vi index, int first)
    int __builtin_ctz(uint32_t bits)
    vf pick(vf other, vf values, vi rows, int second)
    vf merge(vf picked, vf kept, vi rows, int first, int second)
    vf vlog(vf x)
    vf vexp(vf x)

cdef extern from *:
    """
    #if defined(__x86_64__)
    #define has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    #define has_avx512() (__builtin_cpu_supports("avx512dq") && \\
                          __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
    #else
    #define has_avx2() 0
    #define has_avx512() 0
    #endif
    """
    bint has_avx2()
    bint has_avx512()

cdef enum:
    ALIGNMENT = 64  # bytes: the widest vector

# Observations are clipped to this size, so that their squares stay far inside float32.
cdef float LARGEST = 1e7


def runnable_variants():
    """The builds of this module that the processor can run, slowest first."""
    return ["baseline"] + ["avx2"] * has_avx2() + ["avx512"] * has_avx512()


cdef inline int groups_of(int rows) noexcept nogil:
    return (rows + SLOTS - 1) // SLOTS


cdef inline float clipped(float value) noexcept nogil:
    return min(max(value, -LARGEST), LARGEST)


cdef object shaped(name, values, shape, dtype=np.float64):
    """`values` as an array, refused unless it has this shape and is finite in float32."""
    array = np.asarray(values, dtype)
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, not {shape}")
    if not -FLT_MAX <= array.min(initial=0) <= array.max(initial=0) <= FLT_MAX:
        raise ValueError(f"{name} is not finite")
    return array


@cython.final
cdef class Arena:
    """Aligned, zeroed memory that lives as long as its owner. Used at start-up only."""

    cdef list arrays

    def __cinit__(self):
        self.arrays = []

    cdef void* take(self, Py_ssize_t size) except NULL:
        raw = np.zeros(size + 2 * ALIGNMENT, np.uint8)
        cdef uintptr_t address = raw.ctypes.data
        cdef Py_ssize_t skip = (ALIGNMENT - address % ALIGNMENT) % ALIGNMENT
        self.arrays.append(raw[skip:skip + size])
        return <void*>(address + skip)

    cdef vf* vectors(self, Py_ssize_t count) except NULL:
        return <vf*>self.take(count * sizeof(vf))

    cdef object last(self, dtype=np.float32):
        """The memory last taken, as an array."""
        return self.arrays[len(self.arrays) - 1].view(dtype)

    cdef vf* table(self, rows, int spare_groups=0) except NULL:
        """Lay out `rows`, after some empty groups. The last row fills up the last group."""
        count, width = rows.shape
        groups = groups_of(count)
        cdef vf* start = self.vectors((spare_groups + groups) * width)
        rows = rows.astype(np.float32)
        padded = rows[np.minimum(np.arange(groups * SLOTS), count - 1)]
        target = self.last().reshape(spare_groups + groups, width, SLOTS)
        target[spare_groups:] = padded.reshape(groups, SLOTS, width).transpose(0, 2, 1)
        return start


cdef struct Selection:
    # One table row for each slot, and the distinct groups that those rows lie in.
    const int32_t* rows
    int count
    int groups[16]


cdef inline void select(Selection* selection, const int32_t* rows, int groups) noexcept nogil:
    cdef int first, count = 0
    cdef uint32_t bits
    for first in range(0, groups, 32):
        bits = groups_from((<const vi*>rows)[0], first)
        while bits:
            selection.groups[count] = first + __builtin_ctz(bits)
            count += 1
            bits &= bits - 1
    selection.rows = rows
    selection.count = count


cdef inline void gather(
    vf* out, const vf* table, int width, int columns, const Selection* selection
) noexcept nogil:
    """Copy the first `columns` values of each selected row into its slot of `out`."""
    cdef vi rows = (<const vi*>selection.rows)[0]
    cdef int i, j, first, second, count = selection.count
    cdef const vf* a
    cdef const vf* b
    for i in range(0, count, 2):
        first = selection.groups[i]
        second = selection.groups[min(i + 1, count - 1)]
        a = table + <Py_ssize_t>first * width
        b = table + <Py_ssize_t>second * width
        if i == 0:
            for j in range(columns):
                out[j] = pick(a[j], b[j], rows, second)
        else:
            for j in range(columns):
                out[j] = merge(pick(a[j], b[j], rows, second), out[j], rows, first, second)
