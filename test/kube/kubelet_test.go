package kube

import (
	"fmt"
	"maps"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

// kubelet runs the Pods of one workload as processes, in the order that Kubernetes documents.
// It stands in for three things only: a Pod's network (each port becomes a free one on
// loopback), its file system (a temporary folder), and the DNS name of the peers Service.
type kubelet struct {
	t       *testing.T
	secrets map[string]harness.Env
	// peers are the addresses of the peer listeners of all Pods, past and future.
	peers   []string
	started int
}

const apiKey = "key-of-alice"

func newKubelet(t *testing.T, peerSecret string) *kubelet {
	return &kubelet{t: t, peers: []string{harness.FreeAddress(t), harness.FreeAddress(t)}, secrets: map[string]harness.Env{
		"orders-callers":   {"A2A_AUTH_API_KEYS": "alice=" + apiKey},
		"orders-a2a-peers": {"A2A_PEER_SECRET": peerSecret},
	}}
}

type pod struct {
	harness.Client
	t              *testing.T
	spec           corev1.PodSpec
	root           string
	addresses      map[string]string
	agent, sidecar *container
}

type container struct {
	corev1.Container
	*harness.Process
}

func (c *container) native() bool { return c.RestartPolicy != nil }

// start runs a native sidecar, waits for its start-up probe, and only then runs the agent.
func (k *kubelet) start(spec corev1.PodSpec) *pod {
	k.t.Helper()
	p := &pod{t: k.t, spec: spec, root: k.t.TempDir(), addresses: map[string]string{"8422": k.peers[k.started]}}
	k.started++
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		if c.Name == "a2a-sidecar" {
			p.sidecar = &container{Container: c}
		} else {
			p.agent = &container{Container: c}
		}
		for _, port := range c.Ports {
			if number := fmt.Sprint(port.ContainerPort); p.addresses[number] == "" {
				p.addresses[number] = harness.FreeAddress(k.t)
			}
		}
	}
	p.Client = harness.Client{T: k.t, URL: "http://" + p.addresses["8420"]}.As("x-api-key", apiKey)

	env := k.environment(p)
	p.sidecar.Process = harness.Run(k.t, exec.Command(harness.Binary(k.t, "cmd/a2a-sidecar")), env)
	k.t.Cleanup(p.sidecar.Kill)
	if p.sidecar.native() {
		harness.Eventually(k.t, "the start-up probe passes without the agent", func() bool { return p.get(p.sidecar.StartupProbe.HTTPGet) })
		if !p.get(p.sidecar.LivenessProbe.HTTPGet) || p.ready() {
			k.t.Fatal("without its agent, the sidecar must be alive and not ready")
		}
	}
	p.startAgent()
	p.awaitReady()
	return p
}

func (p *pod) startAgent() {
	address := p.addresses[fmt.Sprint(p.agent.Ports[0].ContainerPort)]
	p.agent.Process = harness.Run(p.t, exec.Command(harness.Binary(p.t, "examples/agent"), "-listen", address), nil)
}

var (
	reference = regexp.MustCompile(`\$\$|\$\(\w+\)`)
	// A listener on loopback does not match, and so fails its probes, as it would in a Pod.
	podAddress = regexp.MustCompile(`^(?:(http://)127\.0\.0\.1)?:(\d+)$`)
)

func (k *kubelet) environment(p *pod) harness.Env {
	env := harness.Env{}
	for _, source := range p.sidecar.EnvFrom {
		maps.Copy(env, k.secrets[source.SecretRef.Name])
	}
	for _, variable := range p.sidecar.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
			env[variable.Name] = reference.ReplaceAllStringFunc(variable.Value, func(found string) string {
				if found == "$$" {
					return "$"
				}
				return env[strings.Trim(found, "$()")]
			})
		case from.SecretKeyRef != nil:
			env[variable.Name] = k.secrets[from.SecretKeyRef.Name][from.SecretKeyRef.Key]
		case from.ResourceFieldRef != nil && from.ResourceFieldRef.Resource == "limits.memory":
			env[variable.Name] = fmt.Sprint(p.sidecar.Resources.Limits.Memory().Value() / from.ResourceFieldRef.Divisor.Value())
		case from.FieldRef.FieldPath == "metadata.namespace":
			env[variable.Name] = "shop"
		}
	}
	for name, value := range env {
		if match := podAddress.FindStringSubmatch(value); match != nil {
			env[name] = match[1] + p.addresses[match[2]]
		} else if value == "orders-a2a-peers:8422" {
			env[name] = strings.Join(k.peers, ",")
		} else if strings.HasPrefix(value, "/") {
			env[name] = filepath.Join(p.root, value)
		}
	}
	return env
}

// get makes a probe's or a hook's request, and reports whether it succeeded.
func (p *pod) get(action *corev1.HTTPGetAction) bool {
	request, _ := http.NewRequestWithContext(p.t.Context(), http.MethodGet, "http://"+p.addresses[action.Port.String()]+action.Path, nil)
	request.Header.Set("User-Agent", "kube-probe/1.34")
	for _, header := range action.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	response, err := harness.HTTP.Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode < 400
}

func (p *pod) ready() bool { return p.get(p.sidecar.ReadinessProbe.HTTPGet) }

func (p *pod) awaitReady() {
	p.t.Helper()
	harness.Eventually(p.t, "the Pod is ready", p.ready)
}

func (p *pod) preStop(c *container) {
	switch {
	case c.Lifecycle == nil:
	case c.Lifecycle.PreStop.Sleep != nil:
		time.Sleep(time.Duration(c.Lifecycle.PreStop.Sleep.Seconds) * time.Second)
	case !p.get(c.Lifecycle.PreStop.HTTPGet):
		p.t.Errorf("the preStop hook of %s failed", c.Name)
	}
}

// delete starts all hooks together. Each container gets SIGTERM after its own, and a
// native sidecar only once the agent has exited. The channel closes when all is over.
func (p *pod) delete() <-chan struct{} {
	var stopping sync.WaitGroup
	stopping.Go(func() {
		p.preStop(p.agent)
		p.agent.Stop()
	})
	stopping.Go(func() {
		if p.preStop(p.sidecar); p.sidecar.native() {
			p.agent.Wait()
		}
		if code := p.sidecar.Stop(); code != 0 {
			p.t.Errorf("the sidecar's exit code is %d", code)
		}
	})
	gone := make(chan struct{})
	go func() {
		stopping.Wait()
		close(gone)
	}()
	p.t.Cleanup(stopping.Wait)
	return gone
}
