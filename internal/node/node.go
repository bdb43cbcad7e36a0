// Package node makes and reads the ids that name a replica.
package node

import (
	"strings"

	"github.com/google/uuid"
)

const (
	// Length is the number of hex digits in a node id.
	Length = 8
	// Header carries a node id in responses, and may carry it back in requests.
	Header = "A2A-Affinity"
)

// New returns a random node id.
func New() string { return uuid.NewString()[:Length] }

// Valid reports whether text is a node id.
func Valid(text string) bool {
	return len(text) == Length && strings.Trim(text, "0123456789abcdef") == ""
}

// NewID returns a UUID that begins with the node id. The rest holds 90 random bits.
func NewID(node string) string { return node + uuid.NewString()[Length:] }

// Of returns the node that a task id or context id names, or "" if it is not UUID-shaped.
func Of[ID ~string](id ID) string {
	if len(id) != 36 || uuid.Validate(string(id)) != nil {
		return ""
	}
	return strings.ToLower(string(id[:Length]))
}
