# The joint dictionary over several vocabularies (Regazzoni, section IV-B).

cdef float UNHEARD = 3e-3  # as a share of chance: how often words meet that were never seen to
cdef float FAINTEST_WORD = -9  # log likelihood, relative to the best word's


@cython.final
cdef class Dictionary(Stateful):
    """Which words of an inner vocabulary go with which of the outer ones. See `_api.pyi`."""

    cdef readonly tuple evidence
    cdef Arena arena
    cdef const int32_t[:, ::1] words  # as places in `likelihood`
    cdef const float[::1] shares
    cdef int32_t[::1] starts  # of each vocabulary, in groups
    cdef vf* logs
    cdef vf* likelihood

    def __cinit__(self, entries, sizes):
        entries = shaped("entries", entries, (len(entries), len(sizes) + 1))
        words, counts = entries[:, :len(sizes)], entries[:, len(sizes)]
        if not (len(sizes) > 1 and len(counts) and counts.min() > 0):
            raise ValueError("needs two vocabularies, and entries that have been counted")
        if (words < 0).any() or (words >= sizes).any():
            raise ValueError("an entry names a word that its vocabulary lacks")
        starts = np.cumsum([0] + [groups_of(size) for size in sizes], dtype=np.int32)
        self.starts, self.shares = starts, (counts / counts.sum()).astype(np.float32)
        self.words = np.ascontiguousarray(words + SLOTS * starts[:len(sizes)], np.int32)
        self.arena = arena = Arena()
        self.likelihood = arena.vectors(starts.max())
        self.logs = arena.vectors(starts.max())
        logs = arena.last()
        logs[:] = -INFINITY
        self.evidence = tuple([logs[SLOTS * at:][:size] for at, size in zip(starts, sizes)])
        for part in self.evidence:
            part[:] = 0

    cdef tuple memory(self):
        return self.evidence

    def surprise(self):
        cdef const float* likelihood = <const float*>self.likelihood
        cdef double joint = 0, inner = 0, outer = 0
        cdef float share
        cdef Py_ssize_t entry, k
        with nogil:
            for k in range(self.words.shape[1]):
                self.exponentiate(self.starts[k], self.starts[k + 1])
            for entry in range(self.words.shape[0]):
                share = self.shares[entry]
                inner += share * likelihood[self.words[entry, 0]]
                for k in range(1, self.words.shape[1]):
                    share *= likelihood[self.words[entry, k]]
                outer += share
                joint += share * likelihood[self.words[entry, 0]]
        return -log(joint / (inner * outer) + UNHEARD)

    cdef inline void exponentiate(self, int first, int end) noexcept nogil:
        cdef vf best = splat(-INFINITY)
        cdef int k
        for k in range(first, end):
            best = vmax(best, self.logs[k])
        best = splat(vhighest(best))
        for k in range(first, end):
            self.likelihood[k] = vexp(vmax(self.logs[k] - best, splat(FAINTEST_WORD)))
