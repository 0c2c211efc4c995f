package server

import (
	"net"
	"os"
	"strconv"
)

// advertised returns the host by which others reach an address.
func advertised(listen, chosen string) string {
	host, _, _ := net.SplitHostPort(listen)
	switch ip := net.ParseIP(host); {
	case ip.IsLoopback() || host == "localhost":
		return host // No other name would reach it.
	case chosen != "":
		return chosen
	case host == "" || ip.IsUnspecified():
		host, _ = os.Hostname()
	}
	return host
}

// local returns the address by which this machine reaches one that it listens on.
func local(listen string, port int) string {
	host, _, _ := net.SplitHostPort(listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}

// localNames returns the names and addresses under which a stock client may know this machine.
func localNames() []string {
	host, _ := os.Hostname()
	names := []string{"localhost", "127.0.0.1", "::1", host}
	addresses, _ := net.InterfaceAddrs() // The advertised name is enough if this fails.
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			names = append(names, network.IP.String())
		}
	}
	return names
}
