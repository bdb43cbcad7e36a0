// Command travel is the agent that docs/mapping-tutorial.md wraps. Its protocol is its own.
package main

import (
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"strings"
	"time"
)

type request struct {
	Prompt string `json:"prompt"`
	// Confirm is the booking that the prompt answers for.
	Confirm string `json:"confirm"`
}

func chat(w http.ResponseWriter, r *http.Request) {
	var asked request
	if err := json.NewDecoder(r.Body).Decode(&asked); err != nil || asked.Prompt == "" {
		http.Error(w, "prompt is required", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(name, key, value string) {
		data, _ := json.Marshal(map[string]string{key: value})
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", name, data)
		_ = http.NewResponseController(w).Flush()
	}
	say := func(text string) {
		for word := range strings.SplitAfterSeq(text, " ") {
			send("token", "text", word)
		}
	}

	send("started", "job", rand.Text()[:6])
	send("step", "name", "search")
	switch prompt := strings.ToLower(asked.Prompt); {
	case asked.Confirm != "" && prompt == "yes":
		say("Booked " + asked.Confirm + ".")
	case asked.Confirm != "":
		say("Nothing booked.")
	case strings.Contains(prompt, "book"):
		send("confirm", "booking", "LX-42")
	case strings.Contains(prompt, "moon"):
		send("error", "trace", "fares.db: no such route")
	case strings.Contains(prompt, "slow"):
		<-r.Context().Done()
	default:
		say("Try Lisbon.")
	}
	send("done", "status", "ok")
}

func main() {
	listen := flag.String("listen", "127.0.0.1:8000", "the address to listen on")
	flag.Parse()
	http.HandleFunc("POST /chat", chat)
	http.HandleFunc("DELETE /jobs/{job}", func(_ http.ResponseWriter, r *http.Request) { log.Printf("stopped the job %q", r.PathValue("job")) })
	log.Fatal((&http.Server{Addr: *listen, ReadHeaderTimeout: time.Minute}).ListenAndServe())
}
