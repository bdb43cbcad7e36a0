package task

import (
	"fmt"
	"testing"
)

func TestOverheadIsKnownBeforeATaskIsDecoded(t *testing.T) {
	for keys, want := range map[int]int{1: 0, 1000: 1003 * ValueOverhead} {
		message := userMessage("hi")
		for key := range keys {
			message.SetMeta(fmt.Sprint(key), 1)
		}
		accepted := after(newTask(), Accepted{At: epoch, Message: message})
		if got := StoredOverhead(must(accepted.Encode())); got != want {
			t.Errorf("with %d keys, the overhead is %d, want %d", keys, got, want)
		}
	}
}
