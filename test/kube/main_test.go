// Package kube tests injection: the command, the webhook and the charts, and what becomes
// of the Pods that they make.
package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

const (
	repository = "registry.example.com/a2a-sidecar"
	image      = repository + ":dev"
)

func TestMain(m *testing.M) { harness.Main(m) }

// outcome is what a command printed. Its error holds the standard error too.
type outcome struct {
	stdout, stderr string
	err            error
}

func execute(input, program string, args ...string) outcome {
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(context.Background(), program, args...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(input), &stdout, &stderr
	err := command.Run()
	if err != nil {
		err = fmt.Errorf("%s %q: %w\n%s", filepath.Base(program), args, err, &stderr)
	}
	return outcome{stdout.String(), stderr.String(), err}
}

func (o outcome) must(t *testing.T) string {
	t.Helper()
	if o.err != nil {
		t.Fatal(o.err)
	}
	return o.stdout
}

func (o outcome) mustFail(t *testing.T, words ...string) {
	t.Helper()
	if _, exited := errors.AsType[*exec.ExitError](o.err); !exited {
		t.Fatalf("the command did not fail (%v), and printed:\n%s%s", o.err, o.stdout, o.stderr)
	}
	harness.ExpectWords(t, o.stderr, words...)
}

func injector(t *testing.T, input string, args ...string) outcome {
	t.Helper()
	return execute(input, harness.Binary(t, "cmd/a2a-injector"), args...)
}

// example returns the example Deployment, with more annotations, each written as NAME: VALUE.
func example(t *testing.T, annotations ...string) string {
	t.Helper()
	text, err := os.ReadFile(harness.Root("examples/kubernetes/orders.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	const heading = "      annotations:"
	return strings.Replace(string(text), heading, strings.Join(append([]string{heading}, annotations...), "\n        a2a-sidecar/"), 1)
}

func injected(t *testing.T, manifest string) string {
	t.Helper()
	return injector(t, manifest, "inject", "-f", "-", "--image", image).must(t)
}

func decode[T any](t *testing.T, text string) (object T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &object); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return object
}

// objectsOf returns a manifest's objects of one kind.
func objectsOf[T any](t *testing.T, manifest, kind string) (objects []T) {
	t.Helper()
	for document := range strings.SplitSeq(manifest, "\n---\n") {
		if decode[metav1.TypeMeta](t, document).Kind == kind {
			objects = append(objects, decode[T](t, document))
		}
	}
	return objects
}

func deploymentIn(t *testing.T, manifest string) appsv1.Deployment {
	t.Helper()
	return objectsOf[appsv1.Deployment](t, manifest, "Deployment")[0]
}

func writeFile(t *testing.T, path string, content []byte) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}
