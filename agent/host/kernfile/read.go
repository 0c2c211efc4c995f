// Package kernfile reads and parses the small text files of procfs, sysfs and
// cgroupfs, with the fewest system calls and without allocating.
//
// Parsers accept any bytes. They yield a number that is not negative, or report
// that there is none.
package kernfile

import "golang.org/x/sys/unix"

// Open returns a descriptor for [Buffer.Read]. Unlike os.Open it does not
// register the file with the runtime's poller, which triples the cost.
func Open(path string) (int, error) {
	return unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
}

// Buffer holds the file last read. The zero value is ready to use.
type Buffer struct{ data []byte }

// Read returns an open file's present contents, valid until the next read. It
// suits files that the kernel renders whole, not lists such as cgroup.procs.
func (b *Buffer) Read(fd int) ([]byte, error) {
	for {
		if len(b.data) > 0 {
			n, err := unix.Pread(fd, b.data, 0)
			if err != nil {
				return nil, err
			}
			if n < len(b.data) || n >= maxSize {
				return b.data[:n], nil
			}
		}
		b.data = make([]byte, max(minSize, 2*len(b.data)))
	}
}

const (
	minSize = 4 << 10
	maxSize = 1 << 20 // Far beyond any real file; the rest of a longer one is ignored.
)

// ReadFile is like Read for a file that is not open. It returns nil if the
// file cannot be read, in which no parser finds a number.
func (b *Buffer) ReadFile(path string) []byte {
	fd, err := Open(path)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	data, _ := b.Read(fd)
	return data
}
