package main

import (
	"os"
	"runtime"
	"syscall"
)

// useOneProcessor confines Go's scheduler to one processor. A collection is a
// few milliseconds of system calls, so more would only wake one another. A call
// that hangs gives the processor up.
//
// It starts the program afresh, under the same process id, because by now the
// runtime has set up every processor: on 256 cores, 7 MiB and 60 threads that it
// never gives back.
func useOneProcessor() {
	if runtime.GOMAXPROCS(1) == 1 {
		return
	}
	if path, err := os.Executable(); err == nil && os.Setenv("GOMAXPROCS", "1") == nil {
		_ = syscall.Exec(path, os.Args, os.Environ()) // If it fails, only the memory is lost.
	}
}
