package budget

import "sync"

// ledger counts what each principal holds of something scarce.
type ledger struct {
	used int
	held map[string]int
}

// fits is the rule of fairness: a principal may hold at most three times what it leaves
// free. One alone gets three quarters, and however many take all they can, there is room
// for the next. Anonymous callers have nobody to leave room for.
func (l *ledger) fits(principal string, amount, limit int) bool {
	free := limit - l.used - amount
	return free >= 0 && (principal == "" || l.held[principal]+amount <= 3*free)
}

func (l *ledger) add(principal string, amount int) {
	if l.held == nil {
		l.held = map[string]int{}
	}
	l.used += amount
	l.held[principal] += amount
	if l.held[principal] == 0 {
		delete(l.held, principal)
	}
}

// Quota shares a number of places, such as those of open calls, fairly among principals.
type Quota struct {
	Limit int

	mu     sync.Mutex
	ledger ledger
}

// Take reports whether the principal got the places, which it must then give back.
func (q *Quota) Take(principal string, places int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	fits := q.ledger.fits(principal, places, q.Limit)
	if fits {
		q.ledger.add(principal, places)
	}
	return fits
}

// HasRoom reports whether the principal could take the places now.
func (q *Quota) HasRoom(principal string, places int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.ledger.fits(principal, places, q.Limit)
}

// GiveBack frees places that the principal took.
func (q *Quota) GiveBack(principal string, places int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.ledger.add(principal, -places)
}
