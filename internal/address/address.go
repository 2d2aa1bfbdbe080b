// Package address checks where a candidate says that it serves. What passes can be put
// into a URL, a header or a log as it is.
package address

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// MaxLength fits the longest host name and a port.
const MaxLength = 253 + len(":65535")

// Check passes a host name or an IP address, with a port.
func Check(address string) error {
	if len(address) > MaxLength {
		return fmt.Errorf("has %d bytes but may have at most %d", len(address), MaxLength)
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil || strings.Contains(address, "/") {
		return errors.New("must be a host and a port, such as 10.0.0.7:8080 or [fd00::7]:8080, without a scheme or a path")
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return errors.New("must end in a port from 1 to 65535")
	}
	ip, _ := netip.ParseAddr(host) // zero for a name
	switch {
	case host == "" || ip.IsUnspecified():
		return errors.New("must name the host that others reach, not the one to listen on")
	case ip.Is6() && ip.Zone() == "":
	case address[0] == '[' || host[0] == '-' || strings.ContainsFunc(host, notInHostName):
		return errors.New("must have an IP address, or a host name of letters, digits, dots and hyphens")
	}
	return nil
}

func notInHostName(c rune) bool {
	return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '.' && c != '-' && c != '_'
}

// Clean returns an address that was read from a store, or "" unless it passes Check.
func Clean(address string) string {
	if address == "" || Check(address) != nil {
		return ""
	}
	return address
}
