//go:build servers

package kube

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

const kubeconfig = `apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: apiserver.crt}}]
users: [{name: test, user: {token: %s}}]
`

// cluster is a real control plane on loopback. It has no nodes, so its Pods stay pending.
type cluster struct {
	dir, config string
}

func startCluster(t *testing.T) cluster {
	t.Helper()
	dir, token := t.TempDir(), rand.Text()
	etcd, etcdPeer, api := "http://"+harness.FreeAddress(t), "http://"+harness.FreeAddress(t), harness.FreeAddress(t)
	c := cluster{dir, writeFile(t, filepath.Join(dir, "kubeconfig"), fmt.Appendf(nil, kubeconfig, api, token))}
	tokens := writeFile(t, filepath.Join(dir, "tokens.csv"), []byte(token+",admin,admin,system:masters\n"))
	private, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	encoded, _ := x509.MarshalECPrivateKey(private)
	key := writeFile(t, filepath.Join(dir, "accounts.key"), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encoded}))
	serve := func(program string, args ...string) {
		t.Cleanup(harness.Run(t, exec.Command(harness.Tool(t, program), args...), nil).Kill)
	}

	serve("etcd", "--data-dir", filepath.Join(dir, "etcd"), "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", etcdPeer, "--initial-advertise-peer-urls", etcdPeer, "--initial-cluster", "default="+etcdPeer)
	_, port, _ := strings.Cut(api, ":")
	serve("kube-apiserver", "--etcd-servers", etcd, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port", port,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=127.0.9.0/24", "--cert-dir", dir, "--token-auth-file", tokens, "--authorization-mode=RBAC",
		"--service-account-key-file", key, "--service-account-signing-key-file", key, "--service-account-issuer", "https://"+api)
	harness.Eventually(t, "the API server is ready", func() bool { return c.kubectl(t, "", "get", "--raw", "/readyz").err == nil })
	serve("kube-controller-manager", "--kubeconfig", c.config, "--secure-port=0", "--leader-elect=false",
		"--controllers=deployment-controller,replicaset-controller,statefulset-controller,serviceaccount-controller")
	return c
}

func (c cluster) kubectl(t *testing.T, input string, args ...string) outcome {
	t.Helper()
	return execute(input, harness.Tool(t, "kubectl"), append([]string{"--kubeconfig", c.config, "--cache-dir", c.dir}, args...)...)
}

func (c cluster) helm(t *testing.T, args ...string) outcome {
	t.Helper()
	return helm(t, append(args, "--kubeconfig", c.config)...)
}

// helm runs with none of the user's repositories or caches.
func helm(t *testing.T, args ...string) outcome {
	t.Helper()
	home := t.TempDir()
	return execute("", "env", append([]string{"HELM_CONFIG_HOME=" + home, "HELM_CACHE_HOME=" + home, "KUBECACHEDIR=" + home, harness.Tool(t, "helm")}, args...)...)
}

func (c cluster) apply(t *testing.T, namespace, manifest string) outcome {
	t.Helper()
	return c.kubectl(t, manifest, "apply", "-n", namespace, "-f", "-")
}

// addNamespace makes one that enforces the Pod Security level restricted.
func (c cluster) addNamespace(t *testing.T, name string) {
	t.Helper()
	c.apply(t, name, fmt.Sprintf(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q,"labels":{"pod-security.kubernetes.io/enforce":"restricted"}}}`, name)).must(t)
	harness.Eventually(t, "the namespace has its account", func() bool { return c.kubectl(t, "", "get", "-n", name, "serviceaccount/default").err == nil })
}

func get[T any](t *testing.T, c cluster, namespace string, what ...string) T {
	t.Helper()
	return decode[T](t, c.kubectl(t, "", append([]string{"get", "-n", namespace, "-o", "json"}, what...)...).must(t))
}

func (c cluster) awaitPods(t *testing.T, namespace, selector string, count int) (pods []corev1.Pod) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(count, " Pods match ", selector), func() bool {
		pods = get[corev1.PodList](t, c, namespace, "pods", "-l", selector).Items
		return len(pods) == count
	})
	return pods
}

// runInjector starts the chart's own container, with its arguments and its Secret, on an address.
func (c cluster) runInjector(t *testing.T, address string) *harness.Process {
	t.Helper()
	spec := get[appsv1.Deployment](t, c, "a2a-system", "deployment/a2a-injector").Spec.Template.Spec
	container, mounted := spec.Containers[0], t.TempDir()
	for name, content := range get[corev1.Secret](t, c, "a2a-system", "secret", spec.Volumes[0].Secret.SecretName).Data {
		writeFile(t, filepath.Join(mounted, name), content)
	}
	here := strings.NewReplacer(container.VolumeMounts[0].MountPath, mounted, fmt.Sprint("=:", container.Ports[0].ContainerPort), "="+address)
	args := container.Command[1:]
	for _, arg := range container.Args {
		args = append(args, here.Replace(arg))
	}
	process := harness.Run(t, exec.Command(harness.Binary(t, "cmd/"+filepath.Base(container.Command[0])), args...), nil)
	harness.Eventually(t, "the webhook answers", func() bool {
		return c.kubectl(t, labelledPod, "create", "-n", "shop", "--dry-run=server", "-f", "-").err == nil
	})
	return process
}
