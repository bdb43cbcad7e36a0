package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/a2a-sidecar/a2a-sidecar/test/scripted"
)

// agent answers at once. Like the real agent's, its answer is about 5 KB in about 180 values.
func agent(string) http.Handler {
	const verdict = `{"name":"groundedness","allowed":true,"score":0.85,"next_state":null,"metadata":{},"tools":[],` +
		`"reason":"The answer rests on the results of the tools that were called in this turn, and makes no claim about the customer that they do not support."}`
	verdicts := "[" + strings.Repeat(verdict+",", 19) + verdict + "]"
	mux := http.NewServeMux()
	mux.Handle("/", &scripted.Agent{Padding: json.RawMessage(verdicts), Forgetful: true})
	mux.HandleFunc("POST /v1/chat/completions", deltas)
	return mux
}

// deltas streams as many tokens as the message says.
func deltas(w http.ResponseWriter, r *http.Request) {
	var request struct{ Messages []struct{ Content string } }
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	count, _ := strconv.Atoi(request.Messages[0].Content)
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, strings.Repeat(`data: {"choices":[{"delta":{"content":"word "}}]}`+"\n\n", count), "data: [DONE]\n\n")
}
