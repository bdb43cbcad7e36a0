package native

import (
	"context"
	"net"
	"net/http/httptrace"
	"sync"
)

// attempt knows whether a request has had a connection to write to, and denies it one
// once its turn has ended.
type attempt struct {
	turn context.Context
	// hangUp ends the request's context, where that outlasts the turn's.
	hangUp func()

	mu      sync.Mutex
	granted net.Conn
}

func (a *attempt) trace() *httptrace.ClientTrace {
	return &httptrace.ClientTrace{GetConn: a.begin, GotConn: a.grant}
}

// begin forgets an earlier connection: net/http asks for another only if it wrote nothing.
func (a *attempt) begin(string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.granted = nil
}

// grant runs before the first byte is written.
func (a *attempt) grant(info httptrace.GotConnInfo) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.turn.Err() != nil {
		a.hangUp()
		_ = info.Conn.Close() // The context alone would race with the write.
		return
	}
	a.granted = info.Conn
}

// connection is nil if nothing was sent. After the turn has ended, nil is final.
func (a *attempt) connection() net.Conn {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.granted
}
