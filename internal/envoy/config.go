package envoy

import (
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strings"
)

// The template is built from Envoy's typed messages ahead of time, because linking
// them in would cost every sidecar about 6 MiB of binary and 5 MiB of memory.
//
//go:generate go run ./generate bootstrap.yaml
//go:embed bootstrap.yaml
var template string

// largestBody keeps the buffer within the largest window of an HTTP/2 stream.
const largestBody = 1 << 30

var hostName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*\.?$`)

// Deployment is what an Envoy needs to know about the replicas behind it.
type Deployment struct {
	// Listen is Envoy's own address.
	Listen netip.AddrPort
	// Hosts are names or IP addresses. All replicas use the same ports.
	Hosts                        []string
	Port, AdminPort, ExtProcPort uint16
	MaxBodyBytes                 int64
}

// Bootstrap returns a complete Envoy configuration, as YAML.
func (d Deployment) Bootstrap() (string, error) {
	if err := d.check(); err != nil {
		return "", err
	}
	values := map[string]string{
		"listen":       socket(d.Listen.Addr().String(), d.Listen.Port()),
		"replicas":     d.endpoints(d.Port),
		"processors":   d.endpoints(d.ExtProcPort),
		"buffer_bytes": fmt.Sprint(d.MaxBodyBytes + envelopeBytes),
	}
	return os.Expand(template, func(slot string) string { return values[slot] }), nil
}

func (d Deployment) check() error {
	for _, host := range d.Hosts {
		if net.ParseIP(host) == nil && !hostName.MatchString(host) {
			return fmt.Errorf("--replicas holds %q: each must be a host name or an IP address, with no port", host)
		}
	}
	switch {
	case len(d.Hosts) == 0:
		return errors.New("--replicas is required: name the replicas' hosts, such as their headless Service")
	case d.Port == 0 || d.AdminPort == 0 || d.ExtProcPort == 0:
		return errors.New("the replicas' ports must be from 1 to 65535")
	case d.MaxBodyBytes < 1 || d.MaxBodyBytes > largestBody:
		return errors.New("--max-body-bytes must be from 1 to 1GiB")
	}
	return nil
}

func (d Deployment) endpoints(port uint16) string {
	var endpoints []string
	for _, host := range d.Hosts {
		endpoints = append(endpoints, fmt.Sprintf("{endpoint: {address: %s, health_check_config: {port_value: %d}}}", socket(host, port), d.AdminPort))
	}
	return "[" + strings.Join(endpoints, ", ") + "]"
}

func socket(host string, port uint16) string {
	return fmt.Sprintf("{socket_address: {address: %q, port_value: %d}}", host, port)
}
