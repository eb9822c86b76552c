# Small dense linear algebra, one problem in each slot.
#
# Square matrices are row-major, with a side that is a multiple of 4. A covariance is "packed": its
# lower triangle, row by row.

cdef enum:
    RANK = 4  # updates of a large covariance that are applied together


cdef inline int triangle(int n) noexcept nogil:
    return n * (n + 1) >> 1


cdef inline void multiply_tile(const vf* X, const vf* Y, int n, vf* tile) noexcept nogil:
    """Dot each of four rows of X with each of TILE rows of Y."""
    cdef int i, j, k
    for i in range(4 * TILE):
        tile[i] = splat(0)
    for k in range(n):
        for i in range(4):
            for j in range(TILE):
                tile[i * TILE + j] += X[i * n + k] * Y[j * n + k]


cdef inline void predict(
    vf* x, vf* P, const vf* A, const vf* b, const vf* Q, int n, vf* scratch
) noexcept nogil:
    """x = A x + b and P = A P A' + Q, with P and Q packed. `scratch` holds two squares."""
    cdef vf* full = scratch
    cdef vf* AP = scratch + n * n
    cdef vf tile[16]
    cdef vf total
    cdef int i, j, row, column, at = 0
    memcpy(AP, x, n * sizeof(vf))
    for i in range(n):
        total = b[i]
        for j in range(n):
            total += A[i * n + j] * AP[j]
        x[i] = total
        for j in range(i + 1):
            full[i * n + j] = P[at]
            full[j * n + i] = P[at]
            at += 1
    for row in range(0, n, 4):
        for column from 0 <= column < n by TILE:
            multiply_tile(A + row * n, full + column * n, n, tile)
            for i in range(4):
                for j in range(TILE):
                    AP[(row + i) * n + column + j] = tile[i * TILE + j]
    for row in range(0, n, 4):
        for column from 0 <= column < row + 4 by TILE:
            multiply_tile(AP + row * n, A + column * n, n, tile)
            for i in range(4):
                at = triangle(row + i) + column
                for j in range(TILE):
                    if column + j <= row + i:
                        P[at + j] = tile[i * TILE + j] + Q[at + j]


cdef inline vf dot(const vf* a, const vf* b, int n) noexcept nogil:
    cdef vf total = splat(0)
    cdef int i
    for i in range(n):
        total += a[i] * b[i]
    return total


cdef inline void column_of(vf* out, const vf* P, int column, int n) noexcept nogil:
    cdef int i
    P += triangle(column)
    for i in range(column):
        out[i] = P[i]
    P += column
    for i in range(column, n):
        out[i] = P[0]
        P += i + 1


cdef inline void multiply_packed(vf* out, const vf* P, const vf* c, int n) noexcept nogil:
    cdef int i, j
    cdef vf total
    for i in range(n):
        total = P[i] * c[i]
        for j in range(i):
            total += P[j] * c[j]
            out[j] += P[j] * c[i]
        out[i] = total
        P += i + 1


cdef inline void subtract_outer(vf* P, const vf* K, const vf* Pc, int rank, int n) noexcept nogil:
    """P -= K Pc' for `rank` pairs of vectors, in one pass over the packed P."""
    cdef vf gains[RANK]
    cdef vf total
    cdef int i, j, k
    for i in range(n):
        for k in range(rank):
            gains[k] = K[k * n + i]
        for j in range(i + 1):
            total = P[j]
            for k in range(rank):
                total -= gains[k] * Pc[k * n + j]
            P[j] = total
        P += i + 1


cdef inline vf eliminate(vf* P, vf* v, int n, vf* log_determinant) noexcept nogil:
    """Return v' P^-1 v by Gaussian elimination, which overwrites the packed P and v."""
    cdef vf distance = splat(0), pivot, inverse, factor
    cdef int i, j, k
    log_determinant[0] = splat(0)
    for k in range(n):
        pivot = vmax(P[triangle(k) + k], splat(1e-12))
        inverse = splat(1) / pivot
        log_determinant[0] += vlog(pivot)
        distance += v[k] * v[k] * inverse
        for i in range(k + 1, n):
            factor = P[triangle(i) + k] * inverse
            v[i] -= factor * v[k]
            for j in range(k + 1, i + 1):
                P[triangle(i) + j] -= factor * P[triangle(j) + k]
    return distance


cdef inline vf log_student(vf distance, int size, float dof) noexcept nogil:
    """The part of Student's log density that depends on the squared Mahalanobis distance."""
    if dof == INFINITY:
        return splat(-0.5) * distance
    return splat(-0.5 * (dof + size)) * vlog(splat(1) + distance * splat(1 / dof))
