package budget

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

const (
	mib   = 1 << 20
	limit = 48 * mib
)

func newBudget() *Budget { return New(limit, telemetry.Discard().Metrics) }

func expect(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s gives %v, want %v", what, got, want)
	}
}

// fill claims for a principal until it is refused, and returns how much it got.
func fill(b *Budget, principal string, bytes int) (total int) {
	for b.Open(principal).GrowOrRefuse(bytes) == nil {
		total += bytes
	}
	return total
}

func TestEachPrincipalLeavesRoomForTheNext(t *testing.T) {
	b := newBudget()
	for n, want := range []int{36 * mib, 9 * mib, 8 * mib, 2 * mib} {
		if got := fill(b, fmt.Sprint("principal ", n), mib); got != want {
			t.Errorf("principal %d got %d bytes, want %d", n, got, want)
		}
	}
	if got := fill(newBudget(), "", mib); got != limit {
		t.Errorf("anonymous callers got %d bytes, want all", got)
	}
}

func TestSmallerNeedsPassWhereLargerOnesHaveFilledTheBudget(t *testing.T) {
	b := newBudget()
	fill(b, "", mib)
	if fill(b, "", SmallRequestBytes) == 0 {
		t.Error("a small request is refused")
	}
	streaming, steps := b.Open(""), 0
	for streaming.TryGrow(SmallShareBytes) {
		steps++
	}
	if steps < 2 || !b.Open("").TryGrow(SmallShareBytes) {
		t.Errorf("a running turn took %d steps, or a small read is refused", steps)
	}
	expect(t, "a tiny request", b.Open("").GrowOrRefuse(tinyRequestBytes), nil)
}

func TestSmallTurnsLeaveRoomForAPoll(t *testing.T) {
	b := newBudget()
	for b.Open("").TryGrow(1 << 10) {
	}
	poll := b.Open("")
	expect(t, "its request", poll.GrowOrRefuse(tinyRequestBytes), nil)
	if !poll.trySmallRead(SmallShareBytes - tinyRequestBytes) {
		t.Error("its read must wait")
	}
}

func TestARequestLargerThanTheBudgetPassesAlone(t *testing.T) {
	b := newBudget()
	expect(t, "the first", b.Open("a").GrowOrRefuse(10*limit), nil)
	expect(t, "the second", b.Open("b").GrowOrRefuse(10*limit), ErrNoRoom)
}

func TestTurnsThatGrowAllFinishWithinTheLimitAndOneOverdraft(t *testing.T) {
	for seed := range uint64(10) {
		synctest.Test(t, func(t *testing.T) {
			b := newBudget()
			var turns sync.WaitGroup
			for n := range uint64(40) {
				turns.Go(func() {
					random := rand.New(rand.NewPCG(seed, n))
					share := b.Open(fmt.Sprint(n % 3))
					defer share.Release()
					for range 20 {
						if err := share.Grow(t.Context(), random.IntN(1<<random.IntN(24))); err != nil {
							t.Error(err)
						}
						b.mu.Lock()
						if b.pool.used > limit+headroom {
							t.Errorf("the pool holds %d bytes", b.pool.used)
						}
						b.mu.Unlock()
						time.Sleep(time.Duration(random.IntN(1000)))
					}
				})
			}
			turns.Wait()
			if b.pool.used != 0 || len(b.pool.held) > 0 || len(b.overdrafts) > 0 {
				t.Errorf("%+v and the overdrafts %v are left", b.pool, b.overdrafts)
			}
		})
	}
}

func TestTheOverdraftGoesToThePrincipalWhoHoldsLeast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget()
		fill(b, "rich", mib)
		first := b.Open("rich")
		expect(t, "the overdraft", first.Grow(t.Context(), limit), nil)
		served := make(chan string, 2)
		for _, principal := range []string{"rich", "poor"} {
			go func() {
				share := b.Open(principal)
				defer share.Release()
				_ = share.Grow(t.Context(), limit)
				served <- principal
			}()
			synctest.Wait()
		}
		expect(t, "new work ahead of accepted work", b.Open("poor").GrowOrRefuse(mib), ErrNoRoom)
		first.Release()
		if order := <-served + " " + <-served; order != "poor rich" {
			t.Errorf("they were served in the order %s", order)
		}
	})
}

func TestOnePrincipalsUnfinishedAnswersHoldUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget()
		for b.Open("busy").TryGrow(SmallShareBytes) {
		}
		unfinished := b.Open("busy")
		expect(t, "its overdraft", unfinished.Grow(t.Context(), mib), nil)

		request, read := b.Open("other"), b.Open("other")
		expect(t, "another's request", request.GrowOrRefuse(mib), nil)
		expect(t, "another's large read", read.GrowOrTimeOut(t.Context(), limit), nil)
		expect(t, "a second large overdraft", unfinished.GrowOrTimeOut(t.Context(), limit), ErrNoRoom)
		read.Release()
		expect(t, "the only large overdraft", unfinished.GrowOrTimeOut(t.Context(), limit), nil)
	})
}

func TestAReadWaitsForALimitedTimeAndATurnUntilItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget()
		expect(t, "the overdraft", b.Open("").Grow(t.Context(), 2*limit), nil)
		began := time.Now()
		expect(t, "a read", b.Open("").GrowOrTimeOut(t.Context(), 2*limit), ErrNoRoom)
		if waited := time.Since(began); waited != readLimit {
			t.Errorf("the read waited for %v", waited)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		expect(t, "a turn", b.Open("").Grow(ctx, 2*limit), context.DeadlineExceeded)
		if len(b.waiters) > 0 {
			t.Error("a waiter is left")
		}
	})
}

func TestASlowReaderIsCutOffOnlyForThoseWhoComeFirst(t *testing.T) {
	for name, c := range map[string]struct {
		principal         string
		accepted, wantCut bool
	}{
		"its own read":        {"slow", false, false},
		"its own turn":        {"slow", true, true},
		"someone else's read": {"other", false, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBudget()
				reader := b.Open("slow")
				expect(t, "the overdraft", reader.Grow(t.Context(), 2*limit), nil)
				watchdog := reader.Watchdog(reader.Release)
				watchdog.Start()
				defer watchdog.Stop()
				time.Sleep(time.Minute) // With nobody waiting, it may be as slow as it likes.
				if reader.Size() == 0 {
					t.Fatal("it was cut off for nobody")
				}
				ctx, cancel := context.WithTimeout(t.Context(), Patience)
				defer cancel()
				if err := b.wait(ctx, b.Open(c.principal), 2*limit, c.accepted); (err == nil) != c.wantCut {
					t.Errorf("the wait ended with %v", err)
				}
			})
		})
	}
}

func TestAQuotaGetsItsPlacesBack(t *testing.T) {
	q := Quota{Limit: 8}
	if !q.Take("a", 6) || q.HasRoom("a", 1) || !q.Take("b", 1) {
		t.Fatal("one principal must get three quarters, and another some of the rest")
	}
	q.GiveBack("a", 6)
	if !q.Take("b", 5) {
		t.Error("the places were not given back")
	}
}
