package proxy

import (
	"net/http"

	"github.com/a2a-sidecar/a2a-sidecar/internal/envoy"
)

// serveExtProc answers Envoy's question of who owns a call, if a listener is set for it.
func (r *replica) serveExtProc(servers *servers) error {
	c := r.config
	if c.ExtProcListen == "" {
		return nil
	}
	listener, err := servers.listen("A2A_EXT_PROC_LISTEN", c.ExtProcListen)
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: envoy.NewServer(r.router.Endpoint, int(c.MaxBodyBytes)), Protocols: new(http.Protocols),
		ReadHeaderTimeout: c.ClientTimeout.Duration(), IdleTimeout: idleTimeout,
	}
	server.Protocols.SetUnencryptedHTTP2(true)
	servers.serve(listener, server)
	return nil
}
