package local

import (
	"encoding/json"

	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

const maxLoggedTasks = 100

// losses are what a salvage could not carry over.
type losses struct {
	Cause    string `json:"cause"`
	SetAside string `json:"setAside"`

	Tasks int `json:"tasks"`
	// TaskIDs are the first of them.
	TaskIDs []string `json:"taskIds"`
	Notes   int      `json:"notes"`
	// Commit is true if a task or a note may have gone back to an earlier version.
	Commit bool `json:"commit"`
	// Unknown is true if more may be lost than could be named.
	Unknown bool `json:"unknown"`
}

func (l *losses) addTask(id string) {
	l.Tasks++
	if len(l.TaskIDs) < maxLoggedTasks {
		l.TaskIDs = append(l.TaskIDs, id)
	}
}

func (l *losses) report(t telemetry.Telemetry) {
	t.Log.Error("the store was damaged; what could be read of it was carried over",
		"cause", l.Cause, "set_aside", l.SetAside, "lost_tasks", l.Tasks, "lost_task_ids", l.TaskIDs, "lost_notes", l.Notes,
		"may_have_lost_a_commit", l.Commit, "may_have_lost_more", l.Unknown)
	t.Metrics.StoreLosses.WithLabelValues("task").Add(float64(l.Tasks))
	t.Metrics.StoreLosses.WithLabelValues("note").Add(float64(l.Notes))
	if l.Commit {
		t.Metrics.StoreLosses.WithLabelValues("commit").Inc()
	}
	if l.Unknown {
		t.Metrics.StoreLosses.WithLabelValues("unknown").Inc()
	}
}

// reportLosses reports those that a salvage left in the file. If they cannot be deleted
// then, the next start only reports them again.
func reportLosses(o *opened, t telemetry.Telemetry) (reported bool) {
	_ = o.update(0, func(saved table) error {
		var l losses
		if encoded, ok := saved.Get(lossesKey); ok && json.Unmarshal(encoded, &l) == nil {
			l.report(t)
			reported = true
			saved.Delete(lossesKey)
		}
		return nil
	})
	return reported
}
