package proxy

import "github.com/a2a-sidecar/a2a-sidecar/internal/console"

const consolePath = console.Path

var serveConsole = console.Serve
