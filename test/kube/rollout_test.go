package kube

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	corev1 "k8s.io/api/core/v1"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

const (
	shipped        = "Your order has shipped and arrives on Friday."
	somePeerSecret = "0123456789abcdef0123"
)

func injectedPod(t *testing.T, annotations ...string) corev1.PodSpec {
	t.Helper()
	return deploymentIn(t, injected(t, example(t, annotations...))).Spec.Template.Spec
}

// rollOut replaces a Pod that has a finished, a paused and a running task, while a caller polls.
func rollOut(t *testing.T, k *kubelet, oldSpec, newSpec corev1.PodSpec) {
	t.Helper()
	old := k.start(oldSpec)
	finished, paused := old.Send("check my order"), old.Send("refund")
	running := old.Async("slow")
	replacement := k.start(newSpec)
	harness.Eventually(t, "the new Pod finds the old one's task", func() bool {
		_, err := replacement.TryGet(running.ID)
		return err == nil
	})
	if state := replacement.Get(running.ID).Status.State; state != a2a.TaskStateWorking {
		t.Fatalf("before the rollout, the slow task is %s", state)
	}

	gone := old.delete()
	harness.Eventually(t, "the old Pod is not ready", func() bool { return !old.ready() })
	late := old.Async("my balancer has not heard yet")
	if late.ID[:8] == running.ID[:8] {
		t.Errorf("the draining Pod took the new task %s itself", late.ID)
	}
	for polling := true; polling; {
		select {
		case <-gone:
			polling = false
		case <-time.After(20 * time.Millisecond):
		}
		replacement.Get(running.ID)
	}

	for _, task := range []*a2a.Task{running, finished, late} {
		harness.Expect(t, replacement.Await(task.ID), a2a.TaskStateCompleted, shipped)
	}
	harness.Expect(t, replacement.Send("refund 42", harness.To(paused)), a2a.TaskStateCompleted, "Order 42 will be refunded within three days.")
}

// TestAControlPlane rolls out native sidecars.
func TestARolloutOfPlainContainersLosesNothing(t *testing.T) {
	t.Parallel()
	spec := injectedPod(t, `native: "false"`)
	rollOut(t, newKubelet(t, somePeerSecret), spec, spec)
}

func TestWithoutTheHookATurnIsLost(t *testing.T) {
	t.Parallel()
	spec := injectedPod(t)
	spec.Containers[0].Lifecycle, spec.InitContainers[0].Lifecycle.PreStop.Sleep.Seconds = nil, 1
	k := newKubelet(t, somePeerSecret)
	old := k.start(spec)
	running := old.Stream("slow").UntilMilestone("flow.start").Task
	replacement := k.start(spec)
	<-old.delete()
	harness.Expect(t, replacement.Await(running.ID), a2a.TaskStateFailed, "Agent processing failed")
}

func TestTheDrainEndsWhenARestartedAgentIsBack(t *testing.T) {
	t.Parallel()
	p := newKubelet(t, somePeerSecret).start(injectedPod(t))
	before := p.Async("check my order")
	p.preStop(p.agent)
	if p.ready() {
		t.Error("a drained Pod is ready")
	}
	p.agent.Stop()
	harness.Eventually(t, "the sidecar misses the agent", func() bool { return strings.Count(p.sidecar.Output(), "the agent is not ready") == 2 })
	p.startAgent()
	p.awaitReady()
	harness.Expect(t, p.Get(before.ID), a2a.TaskStateCompleted, shipped)
	harness.Expect(t, p.Send("and now?"), a2a.TaskStateCompleted, shipped)
}

func TestAnInjectedPodIsGuardedAndKeepsItsStoreOnTheVolume(t *testing.T) {
	t.Parallel()
	p := newKubelet(t, somePeerSecret).start(injectedPod(t, "card-description: Costs $$5 in $(POD_NAMESPACE)"))
	guess := *p.agent.Lifecycle.PreStop.HTTPGet
	if guess.HTTPHeaders = nil; p.get(&guess) || !p.ready() {
		t.Error("a request without the token drained the Pod")
	}
	if _, err := p.As("x-api-key", "wrong").TrySend(harness.Message("hello"), nil); err == nil {
		t.Error("a wrong key was let in")
	}
	harness.ExpectWords(t, harness.Fetch(t, "GET", p.URL+"/.well-known/agent-card.json", nil, "").Body, "Costs $$5 in $(POD_NAMESPACE)")
	if files, err := os.ReadDir(filepath.Join(p.root, p.sidecar.VolumeMounts[0].MountPath)); len(files) == 0 {
		t.Errorf("there is no store on the volume: %v", err)
	}
}

func TestTheCollectorKeepsBelowTheMemoryLimit(t *testing.T) {
	t.Parallel()
	p := newKubelet(t, somePeerSecret).start(injectedPod(t, "memory-limit: 200Mi"))
	harness.ExpectWords(t, harness.Fetch(t, "GET", "http://"+p.addresses["8421"]+"/metrics", nil, "").Body, "go_gc_gomemlimit_bytes 2e+08\n")
}

func TestAbsentPeersAndDatabaseLeaveThePodReady(t *testing.T) {
	t.Parallel()
	k := newKubelet(t, somePeerSecret)
	k.secrets["orders-callers"]["A2A_STORE"] = "postgres://sidecar:secret@" + harness.FreeAddress(t) + "/tasks"
	p := k.start(injectedPod(t))
	harness.ExpectWords(t, p.sidecar.Output(), `"store":"postgres"`)
}
