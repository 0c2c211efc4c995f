package solver

// kink is an amount of flow at which a leg of the cycle gets dearer.
type kink struct {
	amount int64
	leg    int
}

func (k kink) before(other kink) bool {
	return k.amount < other.amount || k.amount == other.amount && k.leg < other.leg
}

// kinks is a heap with the nearest first. It is the solver's innermost loop,
// which container/heap would fill with calls through an interface.
type kinks []kink

func (h kinks) order() {
	for i := len(h)/2 - 1; i >= 0; i-- {
		h.sink(i)
	}
}

func (h kinks) sink(i int) {
	moved := h[i]
	for child := 2*i + 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && h[child+1].before(h[child]) {
			child++
		}
		if !h[child].before(moved) {
			break
		}
		h[i] = h[child]
	}
	h[i] = moved
}
