// Package allow decides which hosts push notifications may reach.
package allow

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

// ErrForbidden is wrapped by every refusal of a host.
var ErrForbidden = errors.New("not allowed by A2A_PUSH_ALLOWED_HOSTS")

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

// List is the operator's list of push targets.
//
// A wildcard ("*" or "*.example.com") reaches public addresses. An exact name also
// reaches private ones. Anything else, such as loopback, needs its address or range listed.
type List struct {
	names  []string
	ranges []netip.Prefix
}

// Parse reads names, wildcards, addresses and ranges.
func Parse(entries []string) (List, error) {
	var allowed List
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

// CheckURL is all that can be checked without resolving the host.
func (l List) CheckURL(target *url.URL) error {
	host := strings.ToLower(target.Hostname())
	if target.Scheme != "http" && target.Scheme != "https" || host == "" || target.User != nil {
		return errors.New("it must be an http or https URL with no user name")
	}
	if address, err := netip.ParseAddr(host); err == nil && l.reaches(host, address) || err != nil && l.matches(host) {
		return nil
	}
	return fmt.Errorf("the host %s is %w", host, ErrForbidden)
}

func (l List) matches(host string) bool {
	return slices.ContainsFunc(l.names, func(name string) bool {
		suffix, wild := strings.CutPrefix(name, "*")
		return name == host || wild && strings.HasSuffix(host, suffix)
	})
}

func (l List) reaches(host string, address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	holds := func(prefix netip.Prefix) bool { return prefix.Contains(address) }
	switch {
	case slices.ContainsFunc(l.ranges, holds):
		return true
	case slices.Contains(l.names, host):
		return address.IsGlobalUnicast() || host == "localhost" && address.IsLoopback()
	default:
		return l.matches(host) && address.IsGlobalUnicast() && !address.IsPrivate() && !slices.ContainsFunc(notPublic, holds)
	}
}

// Dialer dials only addresses that it has checked, so a name cannot change in between.
type Dialer struct {
	Allowed List
	Resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
}

func (d Dialer) DialContext(ctx context.Context, network, hostPort string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	addresses, err := d.Resolve(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	err = fmt.Errorf("%s resolves to %v, which is %w", host, addresses, ErrForbidden)
	for _, address := range addresses {
		if !d.Allowed.reaches(strings.ToLower(host), address) {
			continue
		}
		var conn net.Conn
		if conn, err = d.Dial(ctx, network, net.JoinHostPort(address.Unmap().String(), port)); err == nil {
			return conn, nil
		}
	}
	return nil, err
}
