# Prediction through a small network, by the textbook unscented transform with kappa = 1.


cdef inline void cholesky(vf* P, int n) noexcept nogil:
    """Overwrite the packed P with its lower factor."""
    cdef vf pivot
    cdef int i, j
    cdef vf* row
    for j in range(n):
        row = P + triangle(j)
        pivot = row[j] = vsqrt(vmax(row[j] - dot(row, row, j), splat(1e-12)))
        pivot = splat(1) / pivot
        for i in range(j + 1, n):
            P[triangle(i) + j] = (P[triangle(i) + j] - dot(P + triangle(i), row, j)) * pivot


cdef inline int unscented_scratch(int n, int hidden) noexcept nogil:
    return 3 * hidden + n + (2 * n + 1) * n


cdef inline void predict_unscented(
    vf* x, vf* P, const vf* A, const vf* b, const vf* Q, const vf* network, int n, int side,
    int hidden, vf* scratch,
) noexcept nogil:
    """The Gaussian of A x + b + W2 relu(W1 x + b1), plus Q. `network` holds W1, b1 and W2.

    Opposite sigma points share the products of A and W1 with a column of the factor.
    """
    cdef const vf* W2 = network + hidden * (n + 1)
    cdef vf* inner = scratch
    cdef vf* plus = inner + hidden
    cdef vf* minus = plus + hidden
    cdef vf* column = minus + hidden
    cdef vf* points = column + n  # for each value: the centre's, and then each pair's
    cdef vf shift, linear, mean
    cdef int i, j, k, count = 2 * n + 1
    for j in range(hidden):
        inner[j] = dot(network + j * n, x, n) + network[hidden * n + j]
        plus[j] = vmax(inner[j], splat(0))
    for i in range(n):
        points[i * count] = dot(W2 + i * hidden, plus, hidden)
    cholesky(P, n)
    for k in range(n):
        for i in range(n):
            column[i] = P[triangle(i) + k] * splat(sqrt(n + 1)) if i >= k else splat(0)
        for j in range(hidden):
            shift = dot(network + j * n, column, n)
            plus[j], minus[j] = vmax(inner[j] + shift, splat(0)), vmax(inner[j] - shift, splat(0))
        for i in range(n):
            linear = dot(A + i * side, column, n)
            points[i * count + 2 * k + 1] = dot(W2 + i * hidden, plus, hidden) + linear
            points[i * count + 2 * k + 2] = dot(W2 + i * hidden, minus, hidden) - linear
    # The centre weighs as much as two of the others.
    for i in range(n):
        mean = points[i * count]
        for k in range(count):
            mean += points[i * count + k]
        mean *= splat(1.0 / (count + 1))
        for k in range(count):
            points[i * count + k] -= mean
        points[i * count] *= splat(sqrt(2))
        column[i] = dot(A + i * side, x, n) + b[i] + mean
        for j in range(i + 1):
            shift = dot(points + i * count, points + j * count, count)
            P[triangle(i) + j] = shift * splat(1.0 / (count + 1)) + Q[triangle(i) + j]
    memcpy(x, column, n * sizeof(vf))
