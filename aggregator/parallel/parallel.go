// Package parallel shares a long loop among the processors.
package parallel

import (
	"runtime"
	"sync"
)

// Each calls f with every index below n, and returns when all have.
func Each(n int, f func(i int)) {
	const leastWorthAGoroutine = 256
	size := max(n/runtime.GOMAXPROCS(0)+1, leastWorthAGoroutine)
	run := func(first int) {
		for i := first; i < min(first+size, n); i++ {
			f(i)
		}
	}
	var others sync.WaitGroup
	for first := size; first < n; first += size {
		others.Go(func() { run(first) })
	}
	run(0)
	others.Wait()
}
