package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/google/uuid"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

// The clients only search a reply for what it must hold, to leave the cores to the servers.

func post(url, body string) (*http.Response, error) {
	request, _ := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	request.Header = http.Header{"Content-Type": {"application/json"}, "A2a-Version": {"1.0"}, "X-Api-Key": {"key"}}
	return harness.HTTP.Do(request)
}

// expect posts a body, and fails unless the reply holds each word so many times.
func expect(url, body string, counts map[string]int) error {
	response, err := post(url, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	for word, count := range counts {
		if found := bytes.Count(reply, []byte(word)); found != count {
			err = cmp.Or(err, fmt.Errorf("the reply holds %s %d times, want %d: %.300s", word, found, count, reply))
		}
	}
	return err
}

func rpc(method, params string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":` + params + `}`
}

// message is a send request in a new conversation, unless it names one.
func message(method, text, contextID string) string {
	return rpc(method, fmt.Sprintf(`{"message":{"messageId":%q,"contextId":%q,"role":"ROLE_USER","parts":[{"text":%q}]}}`, uuid.NewString(), contextID, text))
}

func send(url string) error {
	return expect(url, message("SendMessage", "Check my order", ""), map[string]int{"TASK_STATE_COMPLETED": 1})
}

func stream(url string) error {
	return expect(url, message("SendStreamingMessage", "Check my order", ""), map[string]int{"TASK_STATE_COMPLETED": 1, "framework_event": 7})
}

// nativeTurn makes the calls that the gateway adapter makes for one turn.
func nativeTurn(url string) error {
	session := uuid.NewString()
	events, err := harness.HTTP.Get(url + "/gateway/events/default:contas:" + session)
	if err != nil {
		return err
	}
	defer events.Body.Close()
	lines := bufio.NewScanner(events.Body)
	return cmp.Or(
		skipTo(lines, "event: connected"),
		expect(url+"/gateway/message/sse", `{"payload":{"message":"Check my order","session_id":"`+session+`"}}`, map[string]int{"echo: ": 1}),
		skipTo(lines, "event: flow.end"))
}

func skipTo(lines *bufio.Scanner, word string) error {
	for lines.Scan() {
		if bytes.Contains(lines.Bytes(), []byte(word)) {
			return nil
		}
	}
	return cmp.Or(lines.Err(), fmt.Errorf("the stream ended before %s", word))
}
