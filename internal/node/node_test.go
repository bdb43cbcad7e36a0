package node

import (
	"strings"
	"testing"

	"github.com/google/uuid"
)

func TestAnIDIsARandomUUIDThatNamesItsNode(t *testing.T) {
	owner := New()
	id := NewID(owner)
	parsed, err := uuid.Parse(id)
	if err != nil || parsed.Version() != 4 || !Valid(owner) || Of(id) != owner || Of(strings.ToUpper(id)) != owner || id == NewID(owner) {
		t.Errorf("the node %s made the id %s", owner, id)
	}
}

func TestOtherTextNamesNoNode(t *testing.T) {
	id := NewID("0123abcd")
	for _, text := range []string{"", "0123abcd-chat", id + "0", "urn:uuid:" + id, strings.ReplaceAll(id, "-", ""), "g" + id[1:], "0123xbcd", "0123ABCD"} {
		if Of(text) != "" || Valid(text) {
			t.Errorf("%q passes for an id", text)
		}
	}
}
