package gpu

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// subprocess is the agent's end of one child.
type subprocess struct {
	requests io.WriteCloser
	messages chan message
	stopping chan struct{}
	stop     func()        // Asks the child to exit, and kills it after the grace period.
	exited   chan struct{} // Closed once the child is gone and its messages are taken.
	err      error         // Why it exited; set before exited is closed.
}

// startSubprocess does not wait for the child to start, since even that can
// block. A failure to start is reported like an exit.
func startSubprocess(command []string, grace time.Duration) (*subprocess, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1") // It mostly sleeps; idle threads cost memory.
	// In a group of its own, Ctrl-C reaches only the agent, which then stops it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr); err != nil {
		return nil, err
	}

	p := &subprocess{requests: stdin, messages: make(chan message), stopping: make(chan struct{}), exited: make(chan struct{})}
	p.stop = sync.OnceFunc(func() { close(p.stopping) })
	go func() {
		defer close(p.exited)
		p.err = p.run(cmd, stdout, grace)
	}()
	return p, nil
}

func (p *subprocess) run(cmd *exec.Cmd, stdout io.Reader, grace time.Duration) error {
	var stderr firstLine
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	go p.endWhenStopped(cmd.Process, grace)
	readErr := p.relay(stdout)
	p.stop()
	_ = cmd.Wait() // ProcessState describes a clean exit too.
	if !errors.Is(readErr, io.EOF) {
		return fmt.Errorf("unreadable report: %w", readErr)
	}
	return errors.New(strings.TrimSuffix(cmd.ProcessState.String()+": "+stderr.String(), ": "))
}

func (p *subprocess) endWhenStopped(process *os.Process, grace time.Duration) {
	<-p.stopping
	p.requests.Close()
	select {
	case <-p.exited:
	case <-time.After(grace):
		_ = process.Kill() // Fails only if it has just exited.
	}
}

// relay passes on the child's messages until its output ends or is garbled.
func (p *subprocess) relay(stdout io.Reader) error {
	decoder := json.NewDecoder(stdout)
	for {
		var m message
		if err := decoder.Decode(&m); err != nil {
			return err
		}
		select {
		case p.messages <- m:
		case <-p.stopping:
		}
	}
}

// ask requests a round. It cannot block: a child that stops reading is
// replaced long before these few bytes fill the pipe.
func (p *subprocess) ask(round int) {
	_, _ = fmt.Fprintln(p.requests, round) // Fails only if the child is gone, which exited reports.
}

func (p *subprocess) gone() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// firstLine keeps the start of what is written to it, which is where a crash
// states its cause.
type firstLine struct{ start []byte }

func (w *firstLine) Write(p []byte) (int, error) {
	const limit = 200
	w.start = append(w.start, p[:min(len(p), limit-len(w.start))]...)
	return len(p), nil
}

func (w *firstLine) String() string {
	line, _, _ := strings.Cut(string(w.start), "\n")
	return strings.ToValidUTF8(line, "")
}
