package proxy

import "net/http"

const consolePath = "/console"

func serveConsole(w http.ResponseWriter, r *http.Request) { http.NotFound(w, r) }
