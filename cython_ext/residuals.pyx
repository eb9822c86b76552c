# How a tick's odometry fits the route, for each particle and as a mean over them.

cdef double TAILS = 6  # degrees of freedom of every residual
cdef double SMALL_GLITCH = 4  # standard deviations of a mending jump; its seconds count half
cdef double UNCOUNTED = -15  # log weight, below which a particle is left out of the means


cdef struct Observation:
    double complex position, seen
    double height, speed, variance


cdef struct Travel:
    # As in `RouteFilter.fit`.
    double complex direction, facing
    double lag_m, turn, waited_s


cdef struct Residuals:
    # The start of `specs.RouteFit`.
    double glitch, glitch_s, glitch_m, against, free
    double off_route, order, too_slow, too_fast, wait, turn, course, facing


cdef inline double student(double squares) noexcept nogil:
    return -(TAILS + 1) / 2 * log1p(squares / TAILS)


cdef inline double explaining_share(double squares) noexcept nogil:
    """A particle's part in a mean of residuals, so that a few that explain a sample decide it."""
    return 1 / (1 + squares) ** 2


cdef inline double outside(double value, double low, double high) noexcept nogil:
    """Above 0 beyond `high`, below 0 short of `low`, and 0 for NaN."""
    return value - high if value > high else value - low if value < low else 0


cdef inline double excess_speed(double speed, double slowest, double fastest) noexcept nogil:
    """Low speeds vary less, so each m/s counts for more the nearer it is to a standstill."""
    cdef double excess = outside(speed, slowest, fastest)
    return excess - excess * excess / (2 * slowest) if excess < 0 else excess


cdef inline double speed_residual(const Node* node, double speed) noexcept nogil:
    return excess_speed(speed, node.slowest, node.fastest) / node.speed_sigma


cdef inline double height_residual(
    const Particle* p, const Node* node, double height
) noexcept nogil:
    return outside(height - p.glitch_up, node.lowest, node.highest) / node.height_sigma


cdef void node_residuals(
    RouteGraph graph, const Particle* p, int at, Offset offset, double course,
    const Observation* latest, const Travel* travel, Residuals* own,
) noexcept nogil:
    cdef const Node* node = graph.nodes + at
    cdef double S = node.line ** 2 + p.slack + latest.variance
    cdef double speed = speed_residual(node, latest.speed), angle
    cdef double rise = height_residual(p, node, latest.height)
    cdef bint astray = p.regime == AGAINST or (p.regime == FREE and p.steps >= BRIEFLY)
    own.off_route = sqrt((offset.left ** 2 + offset.beyond ** 2) / S + rise ** 2)
    own.against, own.free = p.regime == AGAINST, p.regime == FREE
    if astray:
        speed = excess_speed(latest.speed, graph.slowest, graph.fastest) / node.speed_sigma
    own.too_slow, own.too_fast = max(-speed, 0), max(speed, 0)
    own.wait = travel.waited_s / node.wait_s
    if astray:
        return
    own.turn = fabs(travel.turn - node.turn * latest.speed) / node.turn_sigma
    own.course = fabs(course) / sqrt(node.course ** 2 + p.aa)
    angle = angle_between(p.rotation * travel.facing, vector(node.facing_x, node.facing_y))
    own.facing = fabs(angle) / sqrt(node.facing_sigma ** 2 + p.aa)
    if p.due >= 0:
        own.order = sqrt(graph.apart(p.due, p.place) / (S + graph.spacing ** 2))


cdef object mean_fit(
    RouteGraph graph, Generation particles, const Observation* latest, const Travel* travel,
    bint placed, bint relative, double mended,
):
    """A `RouteFit`. `mended` is the variance of the jumps that only mend the odometry's error."""
    cdef Residuals sums, own
    cdef double share, size, course, rise, total = 0, most = -1, squares = 0
    cdef int i, j, node, best = -1, fields = sizeof(Residuals) // sizeof(double)
    cdef double complex way = 0, best_way = 0, drift = 0
    cdef Offset offset = Offset(0, 0, 0)
    cdef Particle* p
    memset(&sums, 0, sizeof(Residuals))
    for i in range(particles.size):
        p = particles.items + i
        if p.weight < UNCOUNTED:
            continue
        memset(&own, 0, sizeof(Residuals))
        size, share, node = glitch_size(p), exp(p.weight), -1
        own.glitch, own.glitch_m = p.glitch_s > 0, sqrt(size)
        own.glitch_s = p.glitch_s * size / (size + SMALL_GLITCH ** 2 * mended)
        if placed and p.node >= 0:
            if p.regime == FREE:
                node = graph.roam(p.node, p.place)
            else:
                node = graph.walk(p.node, p.regime, p.place)
            offset = graph.offset(node, p.place)
            if p.regime == AGAINST:
                way = -graph.way(node, offset.along + travel.lag_m)
            else:
                way = graph.way(node, offset.along - travel.lag_m)
            course = angle_between(p.rotation * travel.direction, way)
            node_residuals(graph, p, node, offset, course, latest, travel, &own)
            # Weights change only under way, and a stop too tells which branch was meant.
            share *= explaining_share(speed_residual(graph.nodes + node, latest.speed) ** 2)
        for j in range(fields):
            (<double*>&sums)[j] += share * (<double*>&own)[j]
        total += share
        if share > most and node >= 0:
            most, best, best_way = share, node, way
            drift = 0 if relative else p.place - (latest.position - p.glitch)
            rise = height_residual(p, graph.nodes + node, latest.height)
            rise *= graph.nodes[node].height_sigma
            squares = offset.left ** 2 + offset.beyond ** 2 + rise ** 2
    means = [(<double*>&sums)[j] / total for j in range(fields)]
    return RouteFit(*means, best, best_way, sqrt(squares), drift)
