package snapshot

import (
	"cmp"
	"strconv"

	"github.com/fleetload/fleetload/shared/frame"
)

// GPUReport is a GPU or MIG instance as both programs show it. Nil is unknown.
type GPUReport struct {
	UUID               string   `json:"uuid"`
	Index              *int64   `json:"index"`
	Model              string   `json:"model,omitempty"`
	PCI                string   `json:"pci,omitempty"`
	State              string   `json:"state"`
	Detail             string   `json:"detail,omitempty"`
	Notes              []string `json:"notes,omitempty"`
	Fraction           *float64 `json:"fraction,omitempty"`
	Utilization        *float64 `json:"utilization"`
	MemoryUsedBytes    *int64   `json:"memory_used_bytes"`
	MemoryTotalBytes   *int64   `json:"memory_total_bytes"`
	PowerWatts         *float64 `json:"power_watts"`
	EnergyJoules       *float64 `json:"energy_joules"`
	TemperatureCelsius *int64   `json:"temperature_celsius"`
	CorrectedErrors    *int64   `json:"corrected_errors"`
	UncorrectedErrors  *int64   `json:"uncorrected_errors"`
	XIDErrors          *int64   `json:"xid_errors"`
	LastXID            *int64   `json:"last_xid,omitempty"`

	Instances []GPUReport     `json:"mig_instances,omitempty"`
	Processes []ProcessReport `json:"processes,omitempty"`
}

// ProcessReport is one process's use of one GPU.
type ProcessReport struct {
	PID         int      `json:"pid"`
	Workload    string   `json:"workload,omitempty"` // Empty if it is in none that is known.
	User        string   `json:"user,omitempty"`
	Instance    string   `json:"mig_instance,omitempty"`
	Utilization *float64 `json:"utilization"`
	MemoryBytes *int64   `json:"memory_bytes"`
	Notes       []string `json:"notes,omitempty"`
}

// GPUReports describes the snapshot's GPUs, in order of UUID.
func (s *Snapshot) GPUReports() []GPUReport {
	reports, byUUID := []GPUReport{}, map[string]int{}
	for i := range s.OfKind(GPU) {
		byUUID[s.Parts[i].ID] = len(reports)
		reports = append(reports, gpuReport(s.Item(i)))
	}
	for i := range s.OfKind(MIGInstance) {
		if parent, ok := byUUID[s.Facts[i].Parent]; ok {
			reports[parent].Instances = append(reports[parent].Instances, gpuReport(s.Item(i)))
		}
	}
	for i := range s.OfKind(GPUProcess) {
		item := s.Item(i)
		uuid, pid := SplitGPUID(item.ID)
		p := ProcessReport{
			Workload: item.Parent, Instance: item.Device, Notes: item.Notes.names(),
			Utilization: item.Scaled(ShareBusy, Whole), MemoryBytes: item.Optional(ShareMemoryBytes),
		}
		p.PID, _ = strconv.Atoi(pid)
		if w, ok := s.Index(frame.Key{Kind: Workload, ID: item.Parent}); ok {
			p.User = s.Facts[w].User
		}
		if gpu, ok := byUUID[uuid]; ok {
			reports[gpu].Processes = append(reports[gpu].Processes, p)
		}
	}
	return reports
}

func gpuReport(item Item) GPUReport {
	return GPUReport{
		UUID: item.ID, Index: item.Optional(GPUIndex), Model: item.Model, PCI: item.Device,
		State: item.State.String(), Detail: item.Detail, Notes: item.Notes.names(),
		Fraction:           item.Scaled(GPUFraction, Whole),
		Utilization:        item.Scaled(GPUBusy, Whole),
		MemoryUsedBytes:    item.Optional(GPUMemoryUsedBytes),
		MemoryTotalBytes:   item.Optional(GPUMemoryTotalBytes),
		PowerWatts:         item.Scaled(GPUPowerMilliwatts, 1000),
		EnergyJoules:       item.Scaled(GPUEnergyMillijoules, 1000),
		TemperatureCelsius: item.Optional(GPUTemperatureCelsius),
		CorrectedErrors:    item.Optional(GPUCorrectedErrors),
		UncorrectedErrors:  item.Optional(GPUUncorrectedErrors),
		XIDErrors:          item.Optional(GPUXIDErrors),
		LastXID:            item.Optional(GPULastXID),
	}
}

// Optional returns a column's value, or nil if it is unknown.
func (item Item) Optional(c frame.Column) *int64 {
	if v, ok := item.Get(c); ok {
		return new(v)
	}
	return nil
}

// Scaled returns a column's value divided by a unit, or nil if it is unknown.
func (item Item) Scaled(c frame.Column, unit float64) *float64 {
	if v, ok := item.Get(c); ok {
		return new(float64(v) / unit)
	}
	return nil
}

func (s State) String() string { return cmp.Or(string(s), "ok") }

func (n Notes) names() (names []string) {
	for bit, name := range []string{"unified-memory", "estimated-energy", "estimated-share", "shared-by-mps", "mig"} {
		if n&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return names
}
