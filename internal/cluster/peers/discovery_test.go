package peers

import (
	"errors"
	"net"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/cluster/mesh"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine/enginetest"
	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

var errDNSDown = &net.DNSError{Err: "server misbehaving", IsTemporary: true}

func expect(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, want %v", got, want)
	}
}

func TestAConversationGoesOnOnceItsReplicaHasLeftDiscovery(t *testing.T) {
	s, dns := newService(t), &resolver{hosts: []string{first, second}}
	survivor, lost := s.start(first, dns), s.start(second, dns)
	survivor.ownTask()
	task := lost.ownTask()
	lost.crash()
	_, err := survivor.send(task.ContextID)
	expect(t, err, call.ErrUnavailable)

	dns.set(errDNSDown) // This is no departure.
	expect(t, survivor.get(task.ID), call.ErrUnavailable)

	dns.set(nil, first)
	expect(t, survivor.get(task.ID), a2a.ErrTaskNotFound)
	_, err = survivor.send(task.ContextID)
	expect(t, err, nil)
}

func TestAReplicaWithoutDNSDoesNotGuess(t *testing.T) {
	s, dns := newService(t), &resolver{err: errDNSDown}
	owner := s.start(first, &resolver{hosts: []string{first, second}})
	task := owner.ownTask()
	blind := s.start(second, dns)
	_, err := blind.send(task.ContextID)
	expect(t, err, call.ErrUnavailable)
	expect(t, blind.get(task.ID), call.ErrUnavailable)

	dns.set(nil, first, second)
	expect(t, blind.get(task.ID), nil)
}

func TestNothingIsPlacedWhereAPeerWouldNotFindIt(t *testing.T) {
	s, fresh, stale := newService(t), &resolver{hosts: []string{first, second}}, &resolver{hosts: []string{first}}
	old := s.start(first, stale)
	old.ownTask()
	newcomer := s.start(second, fresh)
	for range 20 {
		task, err := newcomer.send("")
		expect(t, err, nil)
		expect(t, old.get(task.ID), nil)
	}
	stale.set(nil, first, second)
	expect(t, old.get(newcomer.ownTask().ID), nil)
}

func TestALeaverWaitsForDNSToShowItsSuccessor(t *testing.T) {
	s, stale := newService(t), &resolver{hosts: []string{first}}
	old := s.start(first, stale)
	task := old.ownTask()
	successor := s.start(second, &resolver{hosts: []string{first, second}})
	expect(t, successor.get(task.ID), nil)

	left := make(chan struct{})
	go func() { old.leave(); close(left) }()
	harness.Eventually(t, "the drain is seen", func() bool { return successor.mesh.Roster.Current().Others[0].Readiness == mesh.Draining })
	stale.set(nil, first, second)
	<-left
	expect(t, successor.get(task.ID), nil)
	if got := successor.mesh.Roster.Endpoint(node.Of(task.ID)); got != second+":8420" {
		t.Errorf("the old node id leads to %q", got)
	}
}

func TestADeadAddressOfAReplicaThatLeftDelaysNothing(t *testing.T) {
	s, dns := newService(t), &resolver{hosts: []string{first, second, third}}
	a, b, leaver := s.start(first, dns), s.start(second, dns), s.start(third, dns)
	a.ownTask()
	b.ownTask()
	moved := leaver.ownTask()
	leaver.leave()
	s.listen(third) // It never answers, like the address of a deleted Pod.
	for _, through := range []replica{a, b} {
		survey := through.cluster.(topology).lister.survey //nolint:forcetypeassert // Join returns no other.
		if claims := survey.Ask(t.Context(), mesh.Subject{}, through.mesh.Roster.Current().Others); len(claims) != 2 {
			t.Errorf("%d replicas were asked, want 2", len(claims))
		}
		_, err := through.send("")
		expect(t, err, nil)
		expect(t, through.get(moved.ID), nil)
	}
}

func TestANewcomerLearnsOfAReplicaThatNobodyHasMissedYet(t *testing.T) {
	s, dns := newService(t), &resolver{hosts: []string{first, second, third}}
	witness, lost := s.start(first, dns), s.start(second, dns)
	task := lost.ownTask()
	witness.mesh.Roster.Refresh()
	witness.mesh.Close() // It goes on answering, and looks at its peers no more.
	lost.crash()
	expect(t, s.start(third, dns).get(task.ID), call.ErrUnavailable)
}

func TestAConversationDoesNotFallBackOnItsFormerReplica(t *testing.T) {
	s, dns := newService(t), &resolver{hosts: []string{first}}
	former := s.start(first, dns)
	moved := enginetest.MessageIn(former.ownTask().ContextID, "refund")
	holder := s.start(second, &resolver{hosts: []string{second}}) // For now, neither sees the other.
	holder.ownTask()
	time.Sleep(2 * time.Millisecond) // The time of a turn is kept in whole milliseconds.
	_, err := holder.send(moved.ContextID)
	expect(t, err, nil)

	dns.set(nil, first, second)
	former.mesh.Roster.Refresh()
	_, err = former.TrySend(moved)
	expect(t, err, nil)
	holder.crash()
	_, err = former.TrySend(moved)
	expect(t, err, call.ErrUnavailable)
}
