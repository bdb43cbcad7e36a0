package store

import (
	"cmp"
	"slices"
)

// Usage is what counts toward a store's cap.
type Usage struct {
	Bytes int64
	// Principals counts those who hold anything.
	Principals int64
}

// Share is what each principal is guaranteed under a cap. Shares add up to a quarter
// of it, which limits how far they can take a full store past it.
func (u Usage) Share(maxBytes int64) int64 { return maxBytes / (4 * max(u.Principals, 1)) }

// Holding is one principal's part of the [Usage].
type Holding struct {
	Principal string
	Bytes     int64
	// Evictable is how many of the bytes are in finished tasks and notes.
	Evictable int64
}

// Ledger is a store as the rule of eviction sees it.
type Ledger interface {
	Usage() Usage
	// Largest returns, in order, the two largest holdings that have anything evictable.
	Largest() []Holding
	Holding(principal string) (Holding, error)
	// Evict deletes a principal's oldest finished tasks and notes, of about so many bytes.
	// It lowers the holding's Evictable or fails.
	Evict(principal string, bytes int64) error
}

// MakeRoom evicts until a change that adds so many bytes fits under the cap, or nobody has
// more to lose. It then gives ErrFull for new work that is beyond its principal's share.
func MakeRoom(ledger Ledger, maxBytes int64, change Change, added int64) error {
	ceiling := change.Ceiling(maxBytes)
	if added > ceiling {
		return ErrFull // Before evicting anything in vain.
	}
	for usage := ledger.Usage(); usage.Bytes+added > maxBytes; usage = ledger.Usage() {
		own, err := ledger.Holding(change.Principal())
		if err != nil {
			return err
		}
		if own.Bytes == 0 {
			usage.Principals++
		}
		own.Bytes += added
		usage.Bytes += added
		share := usage.Share(maxBytes)

		victims := slices.DeleteFunc(ledger.Largest(), func(h Holding) bool { return h.Principal == own.Principal || h.Bytes <= share })
		canFit := usage.Bytes-own.Evictable <= ceiling || own.Bytes-own.Evictable <= share
		canLose := own.Evictable > 0 && own.Bytes-added > share
		if len(victims) == 0 && !canFit && !canLose {
			return ErrFull // What is within the share is not evicted in vain.
		}
		if own.Evictable > 0 && own.Bytes > share {
			victims = slices.Insert(victims, 0, own)
			slices.SortStableFunc(victims, LargerFirst)
		}
		if len(victims) == 0 {
			return nil
		}
		if err := evictFirst(ledger, victims, share, usage.Bytes-maxBytes); err != nil {
			return err
		}
	}
	return nil
}

// Shrink evicts until the store is down to the target, or nobody has more to lose.
func Shrink(ledger Ledger, maxBytes, target int64) error {
	for usage := ledger.Usage(); usage.Bytes > target; usage = ledger.Usage() {
		victims, share := ledger.Largest(), usage.Share(maxBytes)
		if len(victims) == 0 || victims[0].Bytes <= share {
			return nil
		}
		if err := evictFirst(ledger, victims, share, usage.Bytes-target); err != nil {
			return err
		}
	}
	return nil
}

// LargerFirst orders holdings by who loses first.
func LargerFirst(a, b Holding) int { return cmp.Compare(b.Bytes, a.Bytes) }

// evictFirst takes from the first victim until the second is the largest. It goes a
// little further, or two equals would take turns at losing one task.
func evictFirst(ledger Ledger, victims []Holding, share, excess int64) error {
	first, floor := victims[0], share
	if len(victims) > 1 {
		floor = max(share, victims[1].Bytes-victims[1].Bytes/64-1)
	}
	return ledger.Evict(first.Principal, min(excess, first.Bytes-floor))
}
