package block

// The Packed encoding counts each value from the first, in units of their
// common divisor, and range-codes the errors of the predictor that fits best.
// Where a dictionary is cheaper, it codes ranks instead. The dictionary's gaps
// are a series too, and often a repetitive one, so they are packed the same way.
const (
	maxDictionaryDepth = 3
	dictionaryOverhead = 48 // Roughly the bits in its extra fields.
)

// packer holds the state of the Packed encoding, for one series at a time.
type packer struct {
	coder        rangeCoder
	model        residualModel
	dictionaries [maxDictionaryDepth]dictionary
}

// appendPacked encodes all but the first of at least two values, and overwrites them.
func (p *packer) appendPacked(dst []byte, values []int64) []byte {
	p.coder.startWriting(dst)
	p.write(values, 0)
	return p.coder.finish()
}

// readPacked fills in all but the first value.
func (p *packer) readPacked(c *cursor, values []int64) {
	p.coder.startReading(c.rest)
	if !p.read(values, 0) {
		c.fail()
		return
	}
	c.rest = p.coder.bytes
}

func (p *packer) write(values []int64, depth int) {
	p.coder.number(reduce(values) - 1)
	direct := bestFit(values)
	ranked, useDictionary := p.tryDictionary(values, depth, direct.cost)
	p.coder.raw(flag(useDictionary), 1)
	if !useDictionary {
		p.writePredicted(values, direct)
		return
	}
	d := &p.dictionaries[depth]
	p.coder.number(uint64(len(d.gaps)))
	p.coder.number(uint64(d.gaps[0]))
	p.write(d.gaps, depth+1)
	p.coder.number(uint64(d.ranks[0]))
	p.writePredicted(d.ranks, ranked)
}

// tryDictionary builds the dictionary of one depth. It returns the fit of its
// ranks, and whether it should cost fewer bits than rival.
func (p *packer) tryDictionary(values []int64, depth, rival int) (fit, bool) {
	if depth == maxDictionaryDepth || !p.dictionaries[depth].build(values) {
		return fit{}, false
	}
	d := &p.dictionaries[depth]
	ranked := bestFit(d.ranks)
	return ranked, ranked.cost+bestFit(d.gaps).cost+dictionaryOverhead < rival
}

// read undoes write, and reports whether the input made sense.
func (p *packer) read(values []int64, depth int) bool {
	first, divisor := values[0], int64(p.coder.number(0)+1)
	if p.coder.raw(0, 1) == 0 {
		values[0] = 0
		p.readPredicted(values)
	} else if !p.readRanked(values, depth) {
		return false
	}
	for i, v := range values {
		values[i] = first + v*divisor
	}
	return true
}

func (p *packer) readRanked(values []int64, depth int) bool {
	gaps := p.coder.number(0)
	if depth == maxDictionaryDepth || gaps == 0 || gaps >= uint64(len(values)) {
		return false
	}
	d := &p.dictionaries[depth]
	d.gaps = resize(d.gaps, int(gaps))
	d.gaps[0] = int64(p.coder.number(0))
	if !p.read(d.gaps, depth+1) {
		return false
	}
	values[0] = int64(p.coder.number(0))
	p.readPredicted(values)
	return d.lookUp(values)
}

func (p *packer) writePredicted(values []int64, f fit) {
	p.coder.raw(uint64(f.shape), 2)
	p.coder.number(zigzag(f.base))
	f.subtract(values)
	p.model.code(&p.coder, values[1:], f.typicalLength)
}

func (p *packer) readPredicted(values []int64) {
	chosen := predictor{shape: shape(p.coder.raw(0, 2)), base: unzigzag(p.coder.number(0))}
	p.model.code(&p.coder, values[1:], 0)
	chosen.restore(values)
}

// reduce subtracts the first value from all, and divides them by the greatest
// common divisor of the results, which it returns.
func reduce(values []int64) (divisor uint64) {
	first := values[0]
	for i := range values {
		values[i] -= first
		if divisor != 1 {
			divisor = gcd(magnitude(values[i]), divisor)
		}
	}
	if divisor <= 1 {
		return 1
	}
	for i := range values {
		values[i] /= int64(divisor)
	}
	return divisor
}

func gcd(a, b uint64) uint64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
