package gpu

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

// shutdownTimeout is how long an exiting child waits for NVML to let go.
const shutdownTimeout = time.Second

// RunChild is the main function of the process that a [Reader] starts, with in
// and out its standard input and output. It returns once in is closed, as it
// is when the agent dies. The caller must then exit, which is the only way to
// end calls that are stuck in the driver.
func RunChild(in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancel(context.Background())
	s := &server{out: json.NewEncoder(out), asked: make(chan struct{})}
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.run(ctx)
	}()

	err := s.listen(in)
	cancel()
	select {
	case <-done:
	case <-time.After(shutdownTimeout):
	}
	return err
}

// server passes rounds from the agent to the GPUs, and their reports back.
type server struct {
	mu    sync.Mutex
	out   *json.Encoder
	round int           // The newest; a slow GPU skips those it has missed.
	asked chan struct{} // Closed and replaced when round changes.
}

// listen never calls NVML, so it notices the agent's exit whatever is stuck.
func (s *server) listen(in io.Reader) error {
	requests := json.NewDecoder(in)
	for {
		var round int
		if err := requests.Decode(&round); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read the agent's request: %w", err)
		}
		s.mu.Lock()
		close(s.asked)
		s.round, s.asked = round, make(chan struct{})
		s.mu.Unlock()
	}
}

func (s *server) newestRound() (round int, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.round, s.asked
}

func (s *server) send(m message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.out.Encode(m) // Fails only if the agent is gone, which listen sees too.
}

// run holds NVML open until ctx ends: starting it takes seconds on some
// machines, and doing so repeatedly leaks descriptors.
func (s *server) run(ctx context.Context) {
	driver := startNVML()
	s.send(message{Driver: &driver})
	if driver.Devices == 0 {
		return
	}
	var watchers sync.WaitGroup
	for index := range driver.Devices {
		watchers.Go(func() { s.watch(ctx, index) })
	}
	watchers.Wait()
	stopNVML()
}

// watch makes every call that concerns one GPU, so a hang stops that GPU alone.
func (s *server) watch(ctx context.Context, index int) {
	d := &device{index: index}
	defer d.close()
	s.send(message{Device: d.identify()})

	ticker := time.NewTicker(pollPeriod)
	defer ticker.Stop()
	for answered := 0; ctx.Err() == nil; {
		round, changed := s.newestRound()
		if round != answered {
			report := d.read()
			report.Round, answered = round, round
			s.send(message{Device: report})
			ticker.Reset(pollPeriod)
		}
		select {
		case <-ticker.C:
			d.poll()
		case <-changed:
		case <-ctx.Done():
		}
	}
}
