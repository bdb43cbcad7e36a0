package push

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"testing/synctest"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// receivers stand in for the network, so that no test dials out and the clock can be the test's own.
type receivers struct {
	mu sync.Mutex
	// answers has the HTTP status of each URL that does not succeed.
	answers map[string]int
	// taken has each URL's successes, and attempts counts all its requests.
	taken    map[string][]*a2a.Task
	attempts map[string]int
}

// silence is the answer of a receiver that never gives one.
const silence = -1

func newReceivers() *receivers {
	return &receivers{answers: map[string]int{}, taken: map[string][]*a2a.Task{}, attempts: map[string]int{}}
}

func (r *receivers) RoundTrip(request *http.Request) (*http.Response, error) {
	defer request.Body.Close()
	var body struct{ Task *a2a.Task }
	if err := json.NewDecoder(request.Body).Decode(&body); err != nil {
		return nil, err
	}
	status := r.take(request.URL.String(), body.Task)
	if status == silence {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	return &http.Response{StatusCode: status, Body: http.NoBody}, nil
}

func (r *receivers) take(url string, posted *a2a.Task) (status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.attempts[url]++
	status = cmp.Or(r.answers[url], http.StatusOK)
	if status == http.StatusOK {
		r.taken[url] = append(r.taken[url], posted)
	}
	return status
}

func (r *receivers) answer(url string, status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answers[url] = status
}

// at returns what a URL has had, once nothing more happens.
func (r *receivers) at(url string) (taken []*a2a.Task, attempts int) {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.taken[url]), r.attempts[url]
}
