# A route as a directed graph of short, oriented pieces. No query's cost grows with its size.

cdef enum:
    FORWARD, BACKWARD  # sides of the adjacency
    LONGEST_WALK = 64  # nodes
    MOST_LINKED = 96  # nodes that are visited to tell whether two are close along the graph
    COARSE_SCAN = 1024  # nodes that are tried where none is near

cdef double CELL = 4.0  # side of the index's squares, in spacings
cdef double OUTERMOST = 1e9  # square of the index


cdef struct Node:
    # The columns of `specs.RouteNodes`.
    float x, y, way_x, way_y, bend, line, course
    float turn, turn_sigma, slowest, fastest, speed_sigma, wait_s
    float lowest, highest, height_sigma, facing_x, facing_y, facing_sigma


cdef struct Offset:
    # Of a position from a node, in metres.
    double along, left
    double beyond  # the part of `along` that lies outside the node's own piece


cdef inline double squared(double complex z) noexcept nogil:
    return z.real * z.real + z.imag * z.imag


cdef inline double complex vector(double x, double y) noexcept nogil:
    cdef double complex z
    z.real, z.imag = x, y
    return z


cdef inline double complex turned(double angle) noexcept nogil:
    return vector(cos(angle), sin(angle))


cdef inline double angle_between(double complex to, double complex start) noexcept nogil:
    cdef double complex z = to * start.conjugate()
    return atan2(z.imag, z.real)


@cython.final
cdef class RouteGraph:
    """Nodes, their edges both ways, and an index of where they are. See `_api.pyi`."""

    cdef readonly int size
    cdef readonly double spacing
    cdef double slowest, fastest  # that are usual anywhere on it
    cdef const float[:, ::1] table
    cdef const Node* nodes
    cdef int32_t[:, ::1] first, target  # for each side, as in a compressed sparse matrix
    cdef float[:, ::1] log_share
    cdef int64_t[::1] cells  # sorted
    cdef int32_t[::1] members  # the node in each of those

    def __cinit__(self, nodes, edges, double spacing):
        self.size = size = len(nodes)
        nodes = shaped("nodes", nodes, (size, sizeof(Node) // sizeof(float)), np.float32)
        edges = shaped("edges", edges, (len(edges), 3))
        columns, ends, counts = RouteNodes(*nodes.T), edges[:, :2].astype(np.int32), edges[:, 2]
        spreads = (columns.line, columns.course, columns.turn_sigma, columns.speed_sigma)
        spreads += (columns.wait_s, columns.height_sigma, columns.facing_sigma, counts)
        if not (0 < spacing < INFINITY and all([(spread > 0).all() for spread in spreads])):
            raise ValueError("a route's spacing, spreads and counts must be positive")
        if (ends < 0).any() or (ends >= size).any():
            raise ValueError("an edge of the route has no node")
        self.spacing, self.table = spacing, np.ascontiguousarray(nodes)
        self.nodes = <const Node*>&self.table[0, 0] if size else NULL
        if size:
            self.slowest, self.fastest = columns.slowest.min(), np.quantile(columns.fastest, 0.99)
        first, target, log_share = [], [], []
        for start, end in ends.T, ends.T[::-1]:
            order = np.argsort(start, kind="stable")
            first.append(np.searchsorted(start[order], np.arange(size + 1)))
            target.append(end[order])
            log_share.append(np.log(counts / np.bincount(start, counts, size)[start])[order])
        self.first, self.target = np.array(first, np.int32), np.array(target, np.int32)
        self.log_share = np.array(log_share, np.float32)
        self.cells = np.empty(size, np.int64)
        for i in range(self.size):
            self.cells[i] = self.cell_of(self.place(i), 0, 0)
        order = np.argsort(self.cells, kind="stable")
        self.cells, self.members = np.asarray(self.cells)[order], order.astype(np.int32)

    cdef inline double complex place(self, int node) noexcept nogil:
        return vector(self.nodes[node].x, self.nodes[node].y)

    cdef inline double apart(self, int node, double complex position) noexcept nogil:
        """The squared distance."""
        return squared(position - self.place(node))

    cdef inline double complex way(self, int node, double along) noexcept nogil:
        """The direction of travel, so far past the node."""
        cdef const Node* own = self.nodes + node
        along = min(max(along, -self.spacing), self.spacing)
        return vector(own.way_x, own.way_y) * turned(own.bend * along)

    cdef inline Offset offset(self, int node, double complex position) noexcept nogil:
        cdef const Node* own = self.nodes + node
        cdef double complex z = (position - self.place(node)) * vector(own.way_x, -own.way_y)
        cdef double inside = min(fabs(z.real), self.spacing)
        return Offset(z.real, z.imag - own.bend * inside * inside / 2, fabs(z.real) - inside)

    cdef inline int closer(self, int node, int side, double complex position) noexcept nogil:
        """The neighbour on this side that is closest to a position, or the node if it is closer."""
        cdef double distance, least = self.apart(node, position)
        cdef int edge, best = node
        for edge in range(self.first[side, node], self.first[side, node + 1]):
            distance = self.apart(self.target[side, edge], position)
            if distance < least:
                best, least = self.target[side, edge], distance
        return best

    cdef inline int walk(self, int node, int side, double complex position) noexcept nogil:
        """Follow edges on one side for as long as that brings the position closer."""
        cdef int following
        for _ in range(LONGEST_WALK):
            following = self.closer(node, side, position)
            if following == node:
                break
            node = following
        return node

    cdef inline int roam(self, int node, double complex position) noexcept nogil:
        """The same on both sides."""
        return self.walk(self.walk(node, FORWARD, position), BACKWARD, position)

    cdef int roughly_nearest(self, double complex position) noexcept nogil:
        cdef int node = 0, best = 0
        while node < self.size:
            if self.apart(node, position) < self.apart(best, position):
                best = node
            node += self.size // COARSE_SCAN + 1
        return self.roam(best, position)

    cdef inline int64_t cell_of(self, double complex position, int east, int north) noexcept nogil:
        cdef double side = CELL * self.spacing
        cdef int64_t x = <int64_t>floor(min(max(position.real / side, -OUTERMOST), OUTERMOST))
        cdef int64_t y = <int64_t>floor(min(max(position.imag / side, -OUTERMOST), OUTERMOST))
        return (x + east) * (<int64_t>1 << 32) + y + north

    cdef int near(self, double complex position, int rings, int* found, int most) noexcept nogil:
        """Find the nodes that the position is abreast of, in so many rings of squares round it."""
        cdef int east, low, high, middle, count = 0
        cdef int64_t start
        for east in range(-rings, rings + 1):
            start, low, high = self.cell_of(position, east, -rings), 0, self.size
            while low < high:
                middle = (low + high) // 2
                if self.cells[middle] < start:
                    low = middle + 1
                else:
                    high = middle
            while low < self.size and self.cells[low] <= start + 2 * rings and count < most:
                found[count] = self.members[low]
                count += fabs(self.offset(found[count], position).along) < 0.7 * self.spacing
                low += 1
        return count

    cdef bint linked(self, int start, int end, int steps) noexcept nogil:
        """Whether so many edges, in either direction, lead from one node to the other."""
        cdef int visited[MOST_LINKED]
        cdef int depth[MOST_LINKED]
        cdef int side, edge, node, i, at = 0, count = 1
        visited[0], depth[0] = start, 0
        while at < count and visited[at] != end:
            for side in range(2 * (depth[at] < steps)):
                for edge in range(self.first[side, visited[at]], self.first[side, visited[at] + 1]):
                    node, i = self.target[side, edge], count - 1
                    while i >= 0 and visited[i] != node:
                        i -= 1
                    if i < 0 and count < MOST_LINKED:
                        visited[count], depth[count] = node, depth[at] + 1
                        count += 1
            at += 1
        return at < count
