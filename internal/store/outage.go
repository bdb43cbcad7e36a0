package store

import (
	"log/slog"
	"time"
)

// causeInterval spaces out the news of another cause, since a cause may name a port or a time.
const causeInterval = time.Minute

// Outage logs when a store goes away, when the cause changes, and when it is back.
// It is for the one goroutine that keeps trying.
type Outage struct {
	Log *slog.Logger
	// Away and Back are the messages.
	Away, Back string

	cause  string
	logged time.Time
}

// Observe takes the result of a try.
func (o *Outage) Observe(err error) {
	switch {
	case err == nil && o.cause != "":
		o.cause, o.logged = "", time.Time{}
		o.Log.Info(o.Back)
	case err != nil && err.Error() != o.cause && time.Since(o.logged) >= causeInterval:
		o.cause, o.logged = err.Error(), time.Now()
		o.Log.Error(o.Away, "error", err)
	}
}
