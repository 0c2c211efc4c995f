package bench

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// site is the shape of a year of jobs. Each user is in two queues, and run times go from a minute to a week.
type site struct {
	seed           uint64
	users, queues  int
	length, spread float64 // Of the logarithm of a run's seconds.
	names          int     // How many different ones each user gives to jobs.
}

var (
	company    = site{seed: 4, users: 600, queues: 40, length: 7, spread: 1.8}
	university = site{seed: 2027, users: 1100, queues: 85, length: 6.5, spread: 2.2, names: 3}
)

// write returns a CSV file of jobs, in the order in which they were submitted.
func (s site) write(b *testing.B, count, start int) string {
	b.Helper()
	file, err := os.Create(filepath.Join(b.TempDir(), "jobs.csv"))
	require.NoError(b, err)
	out, rng := bufio.NewWriter(file), rand.New(rand.NewPCG(s.seed, s.seed))
	fmt.Fprint(out, "id,queue,user,partition,nodes,state,cpu,memory,gpu,submitted,started,ended")
	if s.names > 0 {
		fmt.Fprint(out, ",name")
	}
	for i := range count {
		user, gpus := int(float64(s.users)*math.Pow(rng.Float64(), 2)), []int{0, 0, 1, 1, 2, 4, 8}[rng.IntN(7)]
		queue := (user + rng.IntN(2)) % s.queues
		submitted := start + i*yearSeconds/count
		started := submitted + int(rng.ExpFloat64()*600)
		fmt.Fprintf(out, "\n%d,root.dept%d.team%d,user%d,p%d,n%d,%s,%d,%d,%d,%d,%d,%d",
			1_000_000+i, queue/5, queue, user, min(gpus, 2), rng.IntN(1000), []string{"completed", "failed"}[rng.IntN(10)/9],
			1+rng.IntN(32), (1+rng.Int64N(256))<<30, gpus, submitted, started, started+60+int(min(math.Exp(s.length+s.spread*rng.NormFloat64()), 7*24*3600)))
		if s.names > 0 {
			fmt.Fprintf(out, ",step-%c", 'a'+rng.IntN(s.names))
		}
	}
	fmt.Fprintln(out)
	require.NoError(b, errors.Join(out.Flush(), file.Close()))
	return file.Name()
}
