// Package meter makes a turn wait for room in the memory budget before it holds more of
// an agent's reply.
package meter

import "context"

// Meter blocks until the budget has room for that many more bytes, and fails only when
// the context ends. Charges add up until the turn ends; a negative one is a refund, and
// never blocks. It is called concurrently.
type Meter func(ctx context.Context, bytes int) error

type key struct{}

// With returns a context whose charges go to the meter.
func With(ctx context.Context, meter Meter) context.Context {
	return context.WithValue(ctx, key{}, meter)
}

// From returns the context's meter, or one that always has room.
func From(ctx context.Context) Meter {
	if meter, ok := ctx.Value(key{}).(Meter); ok {
		return meter
	}
	return func(context.Context, int) error { return nil }
}

// Charge waits until the context's meter has room for that many more bytes.
func Charge(ctx context.Context, bytes int) error {
	if bytes <= 0 {
		return nil
	}
	return From(ctx)(ctx, bytes)
}

// Peak charges for memory that is used over and over, such as a stream's buffer. It is
// not safe for concurrent use.
type Peak struct{ charged int }

// Reach charges for the part of size that exceeds every earlier size.
func (p *Peak) Reach(ctx context.Context, size int) error {
	if err := Charge(ctx, size-p.charged); err != nil {
		return err
	}
	p.charged = max(p.charged, size)
	return nil
}

// Refund gives back all that was charged, once the memory is no longer used.
func (p *Peak) Refund(ctx context.Context) {
	_ = From(ctx)(ctx, -p.charged) // Only waiting can fail.
	p.charged = 0
}
