package e2e

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

func TestADamagedStoreIsSetAsideAndTheRestCarriedOver(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, nil)
	done, paused, lost := s.Send("hi"), s.Send("ask"), s.Send("doomed", withID("m"), harness.In("c"))
	s.Stop()
	path := s.Env["A2A_STORE"]
	damaged := bytes.ReplaceAll(must(os.ReadFile(path)), []byte("doomed"), []byte("boomed"))
	check(os.WriteFile(path, damaged, 0o600))

	s = s.Restart()
	harness.ExpectWords(t, s.Output(), "the store was damaged", string(lost.ID))
	same(t, "the lost tasks", s.Metric(`a2a_store_losses_total{kind="task"}`), 1)
	aside := must(filepath.Glob(path + ".damaged-*"))[0]
	same(t, "whether the file was set aside untouched", bytes.Equal(must(os.ReadFile(aside)), damaged), true)

	same(t, "the finished task", s.Get(done.ID), done)
	harness.Expect(t, s.Send("42", harness.To(paused)), completed, "echo: 42")
	harness.ExpectError(t, errorOf(s.TrySend(harness.Message("doomed", withID("m"), harness.In("c")), nil)), -32001, "not run again")
	same(t, "what the agent got", agent.Texts(), []string{"hi", "ask", "doomed", "42"})
}

func TestAReceiptThatSurvivesOnlyInItsTasksBodyStopsARetry(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, nil)
	lost := s.Send("doomed", withID("m"), harness.In("c"))
	s.Stop()
	path := s.Env["A2A_STORE"]
	headersAndReceipts := regexp.MustCompile(`(t|m[\w-]{24})` + string(lost.ID))
	damaged := headersAndReceipts.ReplaceAllFunc(must(os.ReadFile(path)), bytes.ToUpper)
	check(os.WriteFile(path, damaged, 0o600))

	s = s.Restart()
	harness.ExpectWords(t, s.Output(), "the store was damaged", string(lost.ID))
	harness.ExpectError(t, errorOf(s.TrySend(harness.Message("doomed", withID("m"), harness.In("c")), nil)), -32001, "not run again")
	same(t, "what the agent got", agent.Texts(), []string{"doomed"})
}

func TestAStoreOfANewerFormatIsLeftAlone(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, nil)
	task := s.Send("hi")
	s.Stop()
	path := s.Env["A2A_STORE"]
	db := must(bbolt.Open(path, 0o600, nil))
	check(db.Update(func(tx *bbolt.Tx) error { return tx.Bucket([]byte("a2a-sidecar")).Put([]byte("format"), []byte("99")) }))
	check(db.Close())
	newer := must(os.ReadFile(path))

	s = s.Restart()
	harness.ExpectWords(t, s.Output(), "format 99", "run a newer release")
	requireUnavailable(t, errorOf(s.TryGet(task.ID)), "1", "store is unavailable")
	requireUnavailable(t, errorOf(s.TrySend(harness.Message("more"), nil)), "1", "store is unavailable")
	same(t, "whether the errors are counted", s.Metric("a2a_store_errors_total") >= 2, true)
	same(t, "readyz", readyz(s).Status, http.StatusOK)
	same(t, "the exit code", s.Stop(), 0)
	same(t, "whether the file is untouched", bytes.Equal(must(os.ReadFile(path)), newer), true)
	same(t, "what the agent got", agent.Texts(), []string{"hi"})
}
