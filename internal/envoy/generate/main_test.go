package main

import (
	"encoding/json"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	bootstrap "github.com/envoyproxy/go-control-plane/envoy/config/bootstrap/v3"
	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/header_mutation/v3" // For the Istio example.
	manager "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/yaml"

	"github.com/a2a-sidecar/a2a-sidecar/internal/envoy"
)

// load reads YAML as Envoy does: an unknown field, an unknown type or a broken rule fails.
func load(text []byte, into proto.Message) error {
	converted, err := yaml.YAMLToJSONStrict(text)
	if err != nil {
		return err
	}
	if err := protojson.Unmarshal(converted, into); err != nil {
		return err
	}
	return validate(into)
}

func TestTheTemplateIsCurrent(t *testing.T) {
	if string(must(os.ReadFile("../bootstrap.yaml"))) != template() {
		t.Error("bootstrap.yaml is out of date; run go generate ./internal/envoy")
	}
}

func TestPrintedConfigurationsAreValid(t *testing.T) {
	for _, d := range []envoy.Deployment{
		{Listen: netip.MustParseAddrPort("0.0.0.0:80"), Hosts: []string{"orders-a2a-peers"}, Port: 8420, AdminPort: 8421, ExtProcPort: 8423, MaxBodyBytes: 1},
		{Listen: netip.MustParseAddrPort("[::]:65535"), Hosts: []string{"no", "2001:db8::1", "192.0.2.1", "010"}, Port: 1, AdminPort: 2, ExtProcPort: 3, MaxBodyBytes: 1 << 30},
	} {
		var loaded bootstrap.Bootstrap
		if err := load([]byte(must(d.Bootstrap())), &loaded); err != nil {
			t.Fatal(err)
		}
		front := loaded.GetStaticResources().GetListeners()[0]
		if front.GetAddress().GetSocketAddress().GetAddress() != d.Listen.Addr().String() || int64(front.GetPerConnectionBufferLimitBytes().GetValue()) <= d.MaxBodyBytes {
			t.Errorf("the listener is %v", front)
		}
		for i, port := range []uint16{d.Port, d.ExtProcPort} {
			var hosts []string
			for _, member := range loaded.GetStaticResources().GetClusters()[i].GetLoadAssignment().GetEndpoints()[0].GetLbEndpoints() {
				socket := member.GetEndpoint().GetAddress().GetSocketAddress()
				if socket.GetPortValue() == uint32(port) && member.GetEndpoint().GetHealthCheckConfig().GetPortValue() == uint32(d.AdminPort) {
					hosts = append(hosts, socket.GetAddress())
				}
			}
			if !slices.Equal(hosts, d.Hosts) {
				t.Errorf("the hosts with port %d are %v, want %v", port, hosts, d.Hosts)
			}
		}
	}
}

func TestValidationLooksInsideAny(t *testing.T) {
	// This field lies in the processor, in the connection manager, in the listener.
	broken := strings.Replace(string(must(protojson.Marshal(configuration()))), `"1s"`, `"-1s"`, 1)
	if err := load([]byte(broken), &bootstrap.Bootstrap{}); err == nil || !strings.Contains(err.Error(), "MessageTimeout") {
		t.Errorf("a negative timeout gave the error %v", err)
	}
}

func TestTheIstioExamplePatchesInValidMessages(t *testing.T) {
	documents := strings.Split(string(must(os.ReadFile("../../../examples/balancers/istio.yaml"))), "\n---\n")
	var filter struct {
		Spec struct {
			ConfigPatches []struct {
				ApplyTo string
				Patch   struct{ Value json.RawMessage }
			}
		}
	}
	if err := yaml.Unmarshal([]byte(documents[len(documents)-1]), &filter); err != nil || len(filter.Spec.ConfigPatches) == 0 {
		t.Fatalf("the example's last document has no patches: %v", err)
	}
	for _, patch := range filter.Spec.ConfigPatches {
		kind := map[string]proto.Message{"LISTENER": &listener.Listener{}, "HTTP_FILTER": &manager.HttpFilter{}}[patch.ApplyTo]
		if err := load(patch.Patch.Value, kind); err != nil {
			t.Errorf("%s: %v", patch.Patch.Value, err)
		}
	}
}
