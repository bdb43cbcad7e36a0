// Command concierge is a native agent with no A2A code in it. It greets by itself, and
// hands everything else to a tool named orders, which its sidecar serves.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"net/http"
	"strings"
	"time"
)

type object = map[string]any

// concierge is the URL of its tool server.
type concierge string

func main() {
	address := flag.String("listen", "127.0.0.1:8000", "address to listen on")
	tools := flag.String("tools", "http://127.0.0.1:8424", "URL of the tool server")
	flag.Parse()

	http.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(object{"status": "ok"}) })
	http.Handle("POST /gateway/message", concierge(*tools))
	log.Printf("the concierge listens on %s", *address)
	server := &http.Server{Addr: *address, ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

func (c concierge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Payload struct {
			Message   string `json:"message"`
			SessionID string `json:"session_id"`
		} `json:"payload"`
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	if strings.EqualFold(request.Payload.Message, "hello") {
		_ = json.NewEncoder(w).Encode(object{"text": "Hello! Ask me about an order."})
		return
	}

	// The session id ties the call to this turn, and passing the state on lets a question pause it.
	text, state, err := c.askOrders(r.Context(), request.Payload.Message, request.Payload.SessionID)
	if err != nil {
		log.Print(err)
		text = "is out of reach just now."
	} else {
		text = "says: " + text
	}
	_ = json.NewEncoder(w).Encode(object{"text": "The orders desk " + text, "metadata": object{"a2a_state": state}})
}

func (c concierge) askOrders(ctx context.Context, query, session string) (text, state string, err error) {
	body, _ := json.Marshal(object{"tool_name": "orders", "arguments": object{"query": query, "session_id": session}})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(c)+"/tools/call", bytes.NewReader(body))
	if err != nil {
		return "", "", err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", "", err
	}
	defer response.Body.Close()
	var reply struct {
		OK     bool
		Error  string
		Result struct{ Text, State string }
	}
	if err = json.NewDecoder(response.Body).Decode(&reply); err == nil && !reply.OK {
		err = errors.New(reply.Error)
	}
	return reply.Result.Text, reply.Result.State, err
}
