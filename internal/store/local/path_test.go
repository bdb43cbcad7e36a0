package local

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store/storetest"
)

// inUse returns an open store with some tasks.
func inUse(t *testing.T) (s *Store, path string, reports *storetest.Reports) {
	path, reports = filepath.Join(t.TempDir(), "state", "tasks.db"), storetest.NewReports()
	s = must(Open(path, reports.Options(roomy)))
	t.Cleanup(func() { check(s.Close()) })
	fill(t, s, 10)
	return s, path, reports
}

func awaitReturn(t *testing.T, s *Store, reports *storetest.Reports) {
	t.Helper()
	eventually(t, "the store is back", func() bool { return strings.Contains(reports.Logged(), "the store is back") && isAvailable(t, s) })
}

func keysAt(path string) []string {
	s := must(Open(path, quiet(roomy)))
	defer s.Close()
	return keys(s)
}

func TestAFileThatIsEmptiedInUseIsReported(t *testing.T) {
	t.Parallel()
	s, path, reports := inUse(t)
	check(os.Truncate(path, 0))
	awaitReturn(t, s, reports)
	same(t, "the unknown losses, and whether they are logged",
		[]any{lossesOf(reports, "unknown"), strings.Contains(reports.Logged(), "emptied or overwritten")}, []any{1, true})
}

func TestAFileThatIsDeletedInUseIsWrittenBack(t *testing.T) {
	t.Parallel()
	s, path, reports := inUse(t)
	before := keys(s)
	check(os.RemoveAll(filepath.Dir(path)))
	awaitReturn(t, s, reports)
	check(s.Close())
	same(t, "the keys, the mode, the unknown losses, and whether it is logged",
		[]any{keysAt(path), must(os.Stat(path)).Mode(), lossesOf(reports, "unknown"), strings.Contains(reports.Logged(), "written back")},
		[]any{before, os.FileMode(0o600), 0, true})
}

func TestAFileThatIsDeletedJustBeforeTheEndIsWrittenBack(t *testing.T) {
	t.Parallel()
	s, path, _ := inUse(t)
	before := keys(s)
	check(os.Remove(path))
	check(s.Close())
	same(t, "the keys", keysAt(path), before)
}

func TestADeletedFileWaitsForSpaceAndTakesNoWork(t *testing.T) {
	if delegated(t) {
		return
	}
	s, path, reports := inUse(t)
	before := keys(s)
	lift := limitFiles(t, 10_000)
	check(os.Remove(path))
	eventually(t, "the failure is logged", func() bool { return strings.Contains(reports.Logged(), "cannot be written back") })
	same(t, "whether it is available", isAvailable(t, s), false)
	lift()
	awaitReturn(t, s, reports)
	same(t, "the keys", keys(s), before)
}

func TestAFileThatIsReplacedInUseIsSetAsideAndReported(t *testing.T) {
	t.Parallel()
	s, path, reports := inUse(t)
	before, other := keys(s), newSpecimen(t)
	check(os.Rename(writeStore(t, other.file), path))
	awaitReturn(t, s, reports)
	aside := must(filepath.Glob(path + ".replaced-*"))[0]
	same(t, "what the other file lacks, the keys set aside, the unknown losses, and whether it is logged",
		[]any{other.audit(t, s, reports), keysAt(aside), lossesOf(reports, "unknown"), strings.Contains(reports.Logged(), aside)},
		[]any{0, before, 1, true})
}
