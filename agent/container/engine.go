package container

import (
	"encoding/json"
	"errors"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/fleetload/fleetload/agent/account"
	"github.com/fleetload/fleetload/agent/gpu"
)

const (
	maxNameBytes = 256
	maxDevices   = 256

	devicesVariable = "NVIDIA_VISIBLE_DEVICES="
)

// engine is a server of Docker's API, as Podman is too.
type engine struct {
	socket
	users *account.Users
}

// inspection is what is wanted of an engine's account of a container or an image.
type inspection struct {
	Name   string
	Image  string
	Config struct {
		User   string
		Labels map[string]string
		Env    []string
	}
	HostConfig struct {
		Runtime        string
		Devices        []struct{ PathOnHost string }
		DeviceRequests []deviceRequest
	}
	Mounts []mount
}

type mount struct {
	Type, Source string
	RW           bool
}

// deviceRequest is what --gpus, or --device with a CDI name, becomes.
type deviceRequest struct {
	Driver       string
	Count        int // Negative for all.
	DeviceIDs    []string
	Capabilities [][]string
}

func (e engine) lookUp(ids []string, report func(string, description)) {
	images := map[string]*inspection{}
	for i, id := range ids {
		c, err := e.inspect("containers", id)
		if err == nil && images[c.Image] == nil {
			if images[c.Image], err = e.inspect("images", c.Image); errors.Is(err, errNotFound) {
				images[c.Image], err = c, nil // It was removed, so any setting may have come from it.
			}
		}
		switch failed, _ := errors.AsType[*net.OpError](err); {
		case failed != nil && failed.Op == "dial": // Asking for the others would only cost time.
			for _, id := range ids[i:] {
				report(id, description{err: err})
			}
			return
		case errors.Is(err, errNotFound): // Other runtimes name their cgroups as Docker does.
			report(id, description{})
		case err != nil:
			report(id, description{err: err})
		default:
			report(id, describe(c, images[c.Image], e.users))
		}
	}
}

func (e engine) inspect(collection, id string) (*inspection, error) {
	data, _, err := e.exchange(http.MethodGet, "/"+collection+"/"+url.PathEscape(id)+"/json", nil, nil)
	if err != nil {
		return nil, err
	}
	var found inspection
	if err := json.Unmarshal(data, &found); err != nil {
		return nil, err
	}
	found.dropSecrets()
	return &found, nil
}

// describe needs the image to tell what was asked for from what was inherited.
func describe(c, image *inspection, users *account.Users) description {
	name := strings.TrimPrefix(c.Name, "/")
	d := description{
		name:   name[:min(len(name), maxNameBytes)],
		owner:  ownerOf(c, image, users),
		labels: chooseLabels(c.Config.Labels, image.Config.Labels),
	}
	devices := devicesOf(c, image)
	for _, device := range devices[:min(len(devices), maxDevices)] {
		d.gpus = append(d.gpus, gpu.Assignment{Device: device})
	}
	return d
}

// devicesOf returns the NVIDIA GPUs that a container asked for, in any of the three ways.
func devicesOf(c, image *inspection) (devices []string) {
	for _, request := range c.HostConfig.DeviceRequests {
		devices = append(devices, request.devices()...)
	}
	for _, file := range c.HostConfig.Devices {
		if strings.HasPrefix(file.PathOnHost, "/dev/nvidia") {
			devices = append(devices, file.PathOnHost)
		}
	}
	if len(devices) > 0 || c.HostConfig.Runtime != "nvidia" {
		return devices
	}
	// Every CUDA image sets this to all, which is no request.
	for _, variable := range c.Config.Env {
		if list, ok := strings.CutPrefix(variable, devicesVariable); ok && !slices.Contains(image.Config.Env, variable) {
			devices = strings.Split(list, ",")
		}
	}
	return devices
}

func (r deviceRequest) devices() (devices []string) {
	forGPUs := slices.ContainsFunc(r.Capabilities, func(set []string) bool { return slices.Contains(set, "gpu") })
	switch {
	case r.Driver == "cdi":
		for _, id := range r.DeviceIDs {
			if device, ok := strings.CutPrefix(id, "nvidia.com/gpu="); ok {
				devices = append(devices, device)
			}
		}
	case r.Driver != "nvidia" && (r.Driver != "" || !forGPUs):
	case len(r.DeviceIDs) > 0:
		return r.DeviceIDs
	case r.Count < 0:
		return []string{"all"}
	default:
		for index := range min(r.Count, maxDevices) { // Docker takes the first ones, free or not.
			devices = append(devices, strconv.Itoa(index))
		}
	}
	return devices
}

// dropSecrets keeps only the variables, labels and mounts that a description draws on.
func (i *inspection) dropSecrets() {
	i.Config.Env = slices.DeleteFunc(i.Config.Env, func(variable string) bool { return !strings.HasPrefix(variable, devicesVariable) })
	maps.DeleteFunc(i.Config.Labels, func(key, value string) bool {
		return !isPlain(key, value) && key != composeLabel && key != devContainerLabel
	})
	i.Mounts = slices.DeleteFunc(i.Mounts, func(m mount) bool { return m.Type != "bind" || !m.RW })
}
