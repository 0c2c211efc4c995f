// Package control lets a command on the node talk to the running agent.
//
// It uses a Unix socket in the node's state folder, which only the agent's user
// and root can enter. A connection carries one request and one reply, as JSON.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

const (
	socketName = "control"
	timeout    = 15 * time.Second
	maxRequest = 1 << 10
)

// ErrNoAgent marks a state folder in which no agent is running.
var ErrNoAgent = errors.New("no agent is running")

// Agent is what answers requests, perhaps several at once.
type Agent interface {
	ReleaseGPUs(period time.Duration) error
	ResumeGPUs()
	Status() Status
}

// Status is how an agent is doing.
type Status struct {
	Snapshot []byte // The message of its newest.
	Refusal  string // Why the aggregator is not taking its snapshots, if it is not.
}

// Request asks for the status, and for whatever else its fields say.
type Request struct {
	Release time.Duration `json:",omitempty"`
	Resume  bool          `json:",omitempty"`
}

type reply struct {
	Status
	Error string `json:",omitempty"`
}

// Serve answers requests in a node's folder, which the caller has locked, until ctx ends.
func Serve(ctx context.Context, folder string, agent Agent) error {
	dir, err := os.Open(folder)
	if err != nil {
		return err
	}
	defer dir.Close()
	_ = os.Remove(socketIn(dir)) // Left by an agent that was killed. Any other trouble shows below.
	listener, err := net.Listen("unix", socketIn(dir))
	if err != nil {
		return err
	}
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { listener.Close() })()

	var answering sync.WaitGroup
	defer answering.Wait()
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		answering.Go(func() { answer(conn, agent) })
	}
}

func answer(conn net.Conn, agent Agent) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(timeout))
	var request Request
	err := json.NewDecoder(io.LimitReader(conn, maxRequest)).Decode(&request)
	switch {
	case err != nil:
	case request.Release > 0:
		err = agent.ReleaseGPUs(request.Release)
	case request.Resume:
		agent.ResumeGPUs()
	}
	r := reply{Status: agent.Status()}
	if err != nil {
		r.Error = err.Error()
	}
	_ = json.NewEncoder(conn).Encode(r) // Fails only if the asker has gone.
}

// Ask sends a request to the agent that runs in stateDir, whatever its node's name.
func Ask(stateDir string, request Request) (Status, error) {
	nodes, err := os.ReadDir(stateDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Status{}, unreachable(err)
	}
	for _, node := range nodes {
		conn, err := dial(filepath.Join(stateDir, node.Name()))
		switch {
		case err == nil:
			return exchange(conn, request)
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ECONNREFUSED):
			// A folder left by another name, or by the machine that an image was made on.
		default:
			return Status{}, unreachable(err)
		}
	}
	return Status{}, fmt.Errorf("%w in %s", ErrNoAgent, stateDir)
}

func unreachable(err error) error {
	return fmt.Errorf("reach the agent: %w; run this as root or as the agent's user", err)
}

func dial(folder string) (net.Conn, error) {
	dir, err := os.Open(folder)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return net.Dial("unix", socketIn(dir))
}

func exchange(conn net.Conn, request Request) (Status, error) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(timeout))
	var r reply
	err := json.NewEncoder(conn).Encode(request)
	if err == nil {
		err = json.NewDecoder(conn).Decode(&r)
	}
	if err != nil {
		return Status{}, fmt.Errorf("the agent did not answer: %w; look at its log, and restart it", err)
	}
	if r.Error != "" {
		return Status{}, errors.New(r.Error)
	}
	return r.Status, nil
}

// socketIn names the socket by way of its open folder, because an address holds
// 107 bytes and a node's name alone may have 253.
func socketIn(dir *os.File) string { return fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketName) }
