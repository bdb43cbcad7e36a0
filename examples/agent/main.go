// Command agent runs the example agent by itself, for a sidecar to be put in front of it.
package main

import (
	"flag"
	"log"
	"net/http"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/examples/orders"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8000", "address to listen on")
	flag.Parse()
	log.Printf("the example agent listens on %s", *address)
	server := &http.Server{Addr: *address, Handler: orders.Handler(), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}
