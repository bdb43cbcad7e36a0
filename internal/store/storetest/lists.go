package storetest

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

// lists pages through random queries, and compares them with a filtered slice.
func lists(s subject) {
	random := rand.New(rand.NewPCG(1, 2))
	// "a"+"bc" and "ab"+"c" must not be one scope.
	principals, contexts := []string{"", "a", "ab"}, []string{"c", "bc"}
	states := slices.Concat(store.RunningStates, store.PausedStates, store.FinishedStates)

	model := make([]store.Task, 80)
	for n := range model {
		model[n] = store.Task{ID: id(n), Principal: pick(random, principals), ContextID: pick(random, contexts), Body: []byte("{}"), Size: 2}
	}
	for step := range 2 * len(model) {
		changed := &model[step%len(model)]
		changed.Version, changed.State, changed.Updated = changed.Version+1, pick(random, states), at(random.IntN(25))
		s.put(*changed)
	}
	slices.SortFunc(model, func(a, b store.Task) int { return cmp.Or(b.Updated.Compare(a.Updated), cmp.Compare(b.ID, a.ID)) })

	for range 60 {
		query := store.Query{Principal: pick(random, principals), ContextID: pick(random, append(contexts, "")), Limit: 1 + random.IntN(8), MaxBytes: store.AnySize}
		if random.IntN(3) == 0 {
			query.State = pick(random, states)
		}
		if random.IntN(3) == 0 {
			query.Since = at(random.IntN(25))
		}
		want := slices.DeleteFunc(slices.Clone(model), func(t store.Task) bool {
			return t.Principal != query.Principal || t.ContextID != cmp.Or(query.ContextID, t.ContextID) || t.Updated.Before(query.Since) ||
				query.State != a2a.TaskStateUnspecified && t.State != query.State
		})
		for rest, more := want, true; more; {
			page, err := s.List(s.ctx, query)
			s.require(err, nil)
			size := min(len(rest), query.Limit)
			same(s, page, store.Page{Tasks: rest[:size], Total: len(want), More: len(rest) > size})
			if more = page.More; more {
				query.After, rest = store.Position{Updated: rest[size-1].Updated, ID: rest[size-1].ID}, rest[size:]
			}
		}
	}
}

func largePages(s subject) {
	for n := range 6 {
		s.put(sized(task(n, a2a.TaskStateCompleted), store.PageBytes/2))
	}
	for _, newest := range []int{5, 3, 1} {
		page, err := s.List(s.ctx, store.Query{Principal: "principal", Limit: 50, MaxBytes: store.PageBytes, After: store.Position{Updated: at(newest + 1), ID: id(0)}})
		s.require(err, nil)
		same(s, []any{len(page.Tasks), page.Tasks[0].ID, len(page.Tasks[1].Body), page.More, page.Total}, []any{2, id(newest), store.PageBytes / 2, newest > 1, 6})
	}
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }
