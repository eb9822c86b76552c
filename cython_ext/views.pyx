# Recognising a place by the layout of its edges, and by the order in which views follow.

cdef enum:
    ROWS = 16  # of a view's cells, each of which is 2 x 2 pixels of the thumbnail
    COLUMNS = 32
    EDGES = 2 * ROWS * COLUMNS
    WIDEST = 4096  # of a view, with a large encoder's features

cdef float GREY_NOISE = 4  # the square of a gradient that is only noise, in grey levels
cdef float EDGE_STEPS = 80  # of a byte, for an edge as strong as those around it
cdef float QUERY_STEPS = 4096
cdef float SWITCH = 0.05  # of the belief, which changes to a joined pass in each look
cdef float LEAST_BELIEF = 1e-30
cdef float IN_PLAY = 3e-3  # of an even share of the belief, from which a view is always scored


@cython.final
cdef class Edges:
    """From a thumbnail to its view. See `_api.pyi`."""

    # Each has a border that repeats its edge.
    cdef float grey[2 * ROWS + 2][2 * COLUMNS + 2]
    cdef float energy[ROWS + 2][COLUMNS + 2]
    cdef float cells[2][ROWS][COLUMNS]

    def __call__(self, const float[:, :, ::1] planes):
        if (planes.shape[0], planes.shape[1], planes.shape[2]) != (3, 2 * ROWS, 2 * COLUMNS):
            raise ValueError("needs three planes of 32 x 64")
        view = np.empty(EDGES, np.uint8)
        cdef uint8_t[::1] out = view
        with nogil:
            self.fill_grey(&planes[0, 0, 0])
            self.fill_cells()
            self.normalise(&out[0])
        return view

    cdef inline void fill_grey(self, const float* planes) noexcept nogil:
        cdef const float* line
        cdef float* grey
        cdef int x, y, plane = 4 * ROWS * COLUMNS
        for y in range(2 * ROWS + 2):
            line, grey = planes + min(max(y - 1, 0), 2 * ROWS - 1) * 2 * COLUMNS, self.grey[y]
            for x in range(2 * COLUMNS):
                grey[x + 1] = (line[x] + line[x + plane] + line[x + 2 * plane]) * <float>(1.0 / 3)
            grey[0], grey[2 * COLUMNS + 1] = grey[1], grey[2 * COLUMNS]

    cdef inline void fill_cells(self) noexcept nogil:
        cdef float across, down
        cdef int row, column, i, x, y
        for row in range(ROWS):
            for column in range(COLUMNS):
                across = down = 0
                for i in range(4):
                    y, x = 2 * row + 1 + i // 2, 2 * column + 1 + i % 2
                    across += abs(self.grey[y][x + 1] - self.grey[y][x - 1])
                    down += abs(self.grey[y + 1][x] - self.grey[y - 1][x])
                across, down = across / 8, down / 8
                self.cells[0][row][column], self.cells[1][row][column] = across, down
                self.energy[row + 1][column + 1] = across * across + down * down
            self.energy[row + 1][0] = self.energy[row + 1][1]
            self.energy[row + 1][COLUMNS + 1] = self.energy[row + 1][COLUMNS]
        memcpy(self.energy[0], self.energy[1], sizeof(self.energy[0]))
        memcpy(self.energy[ROWS + 1], self.energy[ROWS], sizeof(self.energy[0]))

    cdef inline void normalise(self, uint8_t* out) noexcept nogil:
        """No cell has more than all the energy of its 3 x 3, so each fits a byte."""
        cdef float around, scale
        cdef int row, column, i
        for row in range(ROWS):
            for column in range(COLUMNS):
                around = 0
                for i in range(9):
                    around += self.energy[row + i // 3][column + i % 3]
                scale = EDGE_STEPS / sqrtf(around / 9 + GREY_NOISE)
                for i in range(2):
                    out[(i * ROWS + row) * COLUMNS + column] = <uint8_t><int>(
                        self.cells[i][row][column] * scale + <float>0.5
                    )


cdef inline int32_t likeness(const int16_t* query, const uint8_t* view, int width) noexcept nogil:
    cdef int32_t product = 0
    cdef int i
    for i in range(width):
        product += query[i] * <int16_t>(view[i] - 128)
    return product


@cython.final
cdef class ViewFilter(Stateful):
    """The forward algorithm over a graph of recorded views, in either way. See `_api.pyi`."""

    cdef readonly object belief, scores
    cdef const uint8_t[:, ::1] views
    cdef float[:, ::1] belief_data, moving
    cdef float[::1] score_data, pace, likelihood, turn
    cdef int32_t[:, ::1] pairs
    cdef float fastest
    cdef int size, width

    def __cinit__(self, const uint8_t[:, ::1] views, lengths, joins):
        self.views, self.size, self.width = views, views.shape[0], views.shape[1]
        lengths = shaped("lengths", lengths, (self.size,))
        if not self.size or not EDGES <= self.width <= WIDEST:
            raise ValueError("needs views of 1,024 to 4,096 bytes")
        joins = shaped("joins", joins, (self.size,)).astype(np.int32)
        (joined,) = joins.nonzero()
        pairs = np.column_stack([joined, joined + joins[joined]])
        if not ((0 <= pairs) & (pairs < self.size)).all():
            raise ValueError("joins must lead to views")
        self.pairs = pairs.astype(np.int32)
        pace = np.divide(1, lengths, out=np.zeros(self.size), where=lengths >= 0.01)
        pace[self.size - 1] = 0
        self.pace, self.fastest = pace.astype(np.float32), pace.max()
        self.belief_data = self.belief = np.empty((2, self.size), np.float32)
        self.score_data = self.scores = np.zeros(self.size, np.float32)
        self.moving = np.zeros((2, self.size + 1), np.float32)
        self.likelihood = np.zeros(groups_of(self.size) * SLOTS, np.float32)
        self.turn = np.zeros(1, np.float32)
        self.belief[...] = 0.5 / self.size

    cdef tuple memory(self):
        return self.belief, self.turn

    def predict(self, float travel, float turn, float anywhere):
        if not (0 <= travel <= 100 and 0 <= turn <= 1 and 0 <= anywhere <= 1):
            raise ValueError("travel must be from 0 to 100, and the others from 0 to 1")
        cdef float* ahead = &self.belief_data[0, 0]
        cdef float* back = &self.belief_data[1, 0]
        cdef float turned, floor = max(anywhere / (2 * self.size), LEAST_BELIEF)
        cdef int i, steps = <int>ceil(2 * travel * self.fastest)
        with nogil:
            for _ in range(steps):
                self.move(travel / steps)
            self.switch_passes(ahead, min(SWITCH * travel, 0.5))
            self.switch_passes(back, min(SWITCH * travel, 0.5))
            for i in range(self.size):
                turned = turn * (ahead[i] - back[i])
                ahead[i] = (1 - anywhere) * (ahead[i] - turned) + floor
                back[i] = (1 - anywhere) * (back[i] + turned) + floor

    cdef inline void switch_passes(self, float* belief, float share) noexcept nogil:
        cdef float moved
        cdef int i
        for i in range(self.pairs.shape[0]):
            moved = share * (belief[self.pairs[i, 0]] - belief[self.pairs[i, 1]])
            belief[self.pairs[i, 0]] -= moved
            belief[self.pairs[i, 1]] += moved

    cdef inline void move(self, float travel) noexcept nogil:
        """Place i + 1 of `moving` has what passes between views i and i + 1."""
        cdef float* ahead = &self.belief_data[0, 0]
        cdef float* back = &self.belief_data[1, 0]
        cdef float* onward = &self.moving[0, 0]
        cdef float* backward = &self.moving[1, 0]
        cdef const float* pace = &self.pace[0]
        cdef int i
        for i in range(self.size - 1):
            onward[i + 1] = travel * pace[i] * ahead[i]
            backward[i + 1] = travel * pace[i] * back[i + 1]
        for i in range(self.size):
            ahead[i] += onward[i] - onward[i + 1]
            back[i] += backward[i + 1] - backward[i]

    def update(self, const float[::1] view, float weight, int every=1):
        if view.shape[0] != self.width or not (0 <= weight <= 10 and 1 <= every <= self.size):
            raise ValueError("needs a view like its own, a weight up to 10, and views to score")
        cdef float evidence
        with nogil:
            self.score(&view[0], every)
            evidence = self.weigh(weight)
        return evidence

    cdef inline void score(self, const float* view, int every) noexcept nogil:
        cdef int16_t query[WIDEST]
        cdef float* scores = &self.score_data[0]
        cdef const float* belief = &self.belief_data[0, 0]
        cdef double total = 0, squares = 0
        cdef float mean, spread
        cdef int i, count = 0, due = <int>self.turn[0] + 1 if 0 <= self.turn[0] < every - 1 else 0
        self.turn[0] = due
        for i in range(self.width):
            query[i] = <int16_t>(QUERY_STEPS * view[i] if abs(view[i]) <= 1 else 0)
        for i in range(self.size):
            scores[i] = NAN
            if i == due or (belief[i] + belief[self.size + i]) * self.size > IN_PLAY:
                scores[i] = likeness(query, &self.views[i, 0], self.width)
            if i == due:
                due, count = due + every, count + 1
                total += scores[i]
                squares += <double>scores[i] * scores[i]
        mean = total / count
        spread = sqrt(max(squares / count - (total / count) ** 2, 1))
        for i in range(self.size):
            scores[i] = (scores[i] - mean) / spread if scores[i] == scores[i] else 0

    cdef inline float weigh(self, float weight) noexcept nogil:
        cdef float* belief = &self.belief_data[0, 0]
        cdef float* likelihood = &self.likelihood[0]
        cdef float best = 0
        cdef double total = 0
        cdef vf group
        cdef int i
        for i in range(self.size):
            likelihood[i] = weight * self.score_data[i]
            best = max(best, likelihood[i])
        for i in range(groups_of(self.size)):
            memcpy(&group, likelihood + i * SLOTS, sizeof(vf))
            group = vexp(vmax(group - splat(best), splat(FAINTEST)))
            memcpy(likelihood + i * SLOTS, &group, sizeof(vf))
        for i in range(self.size):
            belief[i] = max(belief[i] * likelihood[i], LEAST_BELIEF)
            belief[self.size + i] = max(belief[self.size + i] * likelihood[i], LEAST_BELIEF)
            total += belief[i] + belief[self.size + i]
        for i in range(2 * self.size):
            belief[i] *= <float>(1 / total)
        return best + log(total)
