package gpu

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// procDir tells, at far less cost than a child, whether NVML could find a GPU.
type procDir string

// MayHaveDevice reports whether this machine may have an NVIDIA GPU, with or without a driver.
func MayHaveDevice() bool { return procDir("/proc").mayHaveNVIDIADevice() }

func (p procDir) hasNVIDIAModule() bool {
	_, err := os.Stat(filepath.Join(string(p), "driver/nvidia"))
	return err == nil
}

// mayHaveNVIDIADevice is false only if the PCI bus is known to have none.
func (p procDir) mayHaveNVIDIADevice() bool {
	devices, err := os.ReadFile(filepath.Join(string(p), "bus/pci/devices"))
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist) // Then there is no bus.
	}
	for line := range bytes.Lines(devices) {
		// The second field is the vendor's id, then the device's.
		if _, ids, _ := bytes.Cut(line, []byte("\t")); bytes.HasPrefix(ids, []byte("10de")) {
			return true
		}
	}
	return false
}
