package push

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

var errForbidden = errors.New("not allowed by A2A_PUSH_ALLOWED_HOSTS")

// notPublic are the ranges, beside the private ones, that lead back into a network.
var notPublic = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("::/96"),
	netip.MustParsePrefix("64:ff9b::/32"),
	netip.MustParsePrefix("2001::/32"),
	netip.MustParsePrefix("2002::/16"),
	netip.MustParsePrefix("fec0::/10"),
}

// Allowed is the operator's list of push targets.
//
// A wildcard ("*" or "*.example.com") reaches public addresses. An exact name also
// reaches private ones. Anything else, such as loopback, needs its address or range listed.
type Allowed struct {
	names  []string
	ranges []netip.Prefix
}

// ParseAllowed reads names, wildcards, addresses and ranges.
func ParseAllowed(entries []string) (Allowed, error) {
	var allowed Allowed
	for _, entry := range entries {
		name := strings.ToLower(entry)
		if prefix, err := netip.ParsePrefix(entry); err == nil {
			allowed.ranges = append(allowed.ranges, prefix)
		} else if address, err := netip.ParseAddr(entry); err == nil {
			allowed.ranges = append(allowed.ranges, netip.PrefixFrom(address, address.BitLen()))
		} else if name == "*" || !strings.ContainsAny(strings.TrimPrefix(name, "*."), "*/: ") {
			allowed.names = append(allowed.names, name)
		} else {
			return allowed, fmt.Errorf("%q is not a host name, *.domain, *, an IP address or a range; leave out scheme and port", entry)
		}
	}
	return allowed, nil
}

// checkURL is all that can be checked without resolving the host.
func (a Allowed) checkURL(target *url.URL) error {
	host := strings.ToLower(target.Hostname())
	if target.Scheme != "http" && target.Scheme != "https" || host == "" || target.User != nil {
		return errors.New("it must be an http or https URL with no user name")
	}
	if address, err := netip.ParseAddr(host); err == nil && a.reaches(host, address) || err != nil && a.matches(host) {
		return nil
	}
	return fmt.Errorf("the host %s is %w", host, errForbidden)
}

func (a Allowed) matches(host string) bool {
	return slices.ContainsFunc(a.names, func(name string) bool {
		suffix, wild := strings.CutPrefix(name, "*")
		return name == host || wild && strings.HasSuffix(host, suffix)
	})
}

func (a Allowed) reaches(host string, address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	holds := func(prefix netip.Prefix) bool { return prefix.Contains(address) }
	switch {
	case slices.ContainsFunc(a.ranges, holds):
		return true
	case slices.Contains(a.names, host):
		return address.IsGlobalUnicast() || host == "localhost" && address.IsLoopback()
	default:
		return a.matches(host) && address.IsGlobalUnicast() && !address.IsPrivate() && !slices.ContainsFunc(notPublic, holds)
	}
}

// guard dials only addresses that it has checked, so a name cannot change in between.
type guard struct {
	allowed Allowed
	resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial    func(ctx context.Context, network, address string) (net.Conn, error)
}

func (g guard) DialContext(ctx context.Context, network, hostPort string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	addresses, err := g.resolve(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	err = fmt.Errorf("%s resolves to %v, which is %w", host, addresses, errForbidden)
	for _, address := range addresses {
		if !g.allowed.reaches(strings.ToLower(host), address) {
			continue
		}
		var conn net.Conn
		if conn, err = g.dial(ctx, network, net.JoinHostPort(address.Unmap().String(), port)); err == nil {
			return conn, nil
		}
	}
	return nil, err
}
