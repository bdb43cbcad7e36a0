package call

import (
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/uuid"
)

func TestWhichMessagesCanBeRetried(t *testing.T) {
	for _, c := range []struct {
		principal string
		message   a2a.Message
		hasKey    bool
	}{
		{"alice", a2a.Message{ID: "message-1"}, true},
		{"", a2a.Message{ID: "message-1"}, false},
		{"", a2a.Message{ID: "message-1", ContextID: "chat"}, true},
		{"", a2a.Message{ID: "message-1", TaskID: "task"}, true},
		{"", a2a.Message{ID: uuid.NewString()}, true},
	} {
		c.message.Role, c.message.Parts = a2a.MessageRoleUser, a2a.ContentParts{a2a.NewTextPart("hi")}
		s, err := NewSubmission(c.principal, &a2a.SendMessageRequest{Message: &c.message})
		if err != nil || (s.Key != "") != c.hasKey {
			t.Errorf("%+v gives %+v and %v", c, s, err)
		}
	}
}
