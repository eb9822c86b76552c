# Finding the route with odometry that starts anywhere. Chances are logarithms.

cdef enum:
    MOST_SEEDS = 1024  # nodes that are tried in one step

cdef double SEED = -3  # the chance that the vehicle has just come onto the route
cdef double START_AGAINST = -3  # that it has done so in the wrong direction
cdef double BEND_INFORMATION = 5  # log likelihood, for each radian that a lost vehicle turns
cdef double STRAIGHT_RAD = 0.02  # less than this in a step is no turn
cdef double LOST_LIKELIHOOD = -1
cdef double SEEN = 3  # log odds that a position from the camera lies at the right place


cdef inline double lost_likelihood(double predictive, double bend) noexcept nogil:
    """A straight fits any route, so only bends count against being lost."""
    return max(predictive, LOST_LIKELIHOOD) - BEND_INFORMATION * max(bend - STRAIGHT_RAD, 0)


cdef void weigh_by_camera(Generation particles, double complex seen, double spacing) noexcept nogil:
    cdef double squares
    cdef int i
    for i in range(particles.size):
        squares = squared(particles.items[i].place - seen) / (2 * spacing) ** 2
        particles.items[i].weight = particles.items[i].weight + max(SEEN + student(squares), -SEEN)


cdef void add_seeds(
    RouteGraph graph, Generation particles, double complex chord, int node, int every, double lost
) noexcept nogil:
    """A particle in each direction at `every` node from this one, turned to fit the last step."""
    cdef Particle p
    memset(&p, 0, sizeof(Particle))
    p.due, p.steps = -1, LONG_AGO
    while node < graph.size:
        p.node, p.place, p.aa = node, graph.place(node), graph.nodes[node].course ** 2
        p.xx = p.yy = p.slack = graph.nodes[node].line ** 2 + graph.spacing ** 2 / 4
        p.regime, p.weight = FOLLOWING, lost + SEED - log(<double>graph.size / every)
        p.rotation = graph.way(node, -graph.spacing / 2) * chord.conjugate()
        particles.add(&p)
        p.regime, p.weight = AGAINST, p.weight + START_AGAINST
        p.rotation = -graph.way(node, graph.spacing / 2) * chord.conjugate()
        particles.add(&p)
        node += every
