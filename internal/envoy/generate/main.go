// Command generate writes the template of a2a-sidecar envoy-config, from Envoy's typed messages.
package main

import (
	"bytes"
	"encoding/json"
	"log"
	"os"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"sigs.k8s.io/yaml"
)

const heading = `# Generated for a2a-sidecar envoy-config. Envoy asks the replicas' ext_proc listeners
# who owns each call, and sends it there; other calls go round robin.
`

func main() {
	if err := os.WriteFile(os.Args[1], []byte(template()), 0o644); err != nil {
		log.Fatal(err)
	}
}

// template is the configuration as YAML, with a ${name} for each value of a deployment.
func template() string {
	whole := configuration()
	if err := validate(whole); err != nil {
		log.Fatal(err)
	}
	slotted := strings.NewReplacer(
		compact(listenSlot), `"${listen}"`, compact(bufferSlot), `"${buffer_bytes}"`,
		compact(replicasSlot), `{"lb_endpoints":"${replicas}"}`, compact(processorsSlot), `{"lb_endpoints":"${processors}"}`,
	).Replace(compact(whole))
	return heading + string(must(yaml.JSONToYAML([]byte(slotted))))
}

// validate applies Envoy's rules at every depth. ValidateAll alone stops at each Any.
func validate(root proto.Message) error {
	return protorange.Range(root.ProtoReflect(), func(path protopath.Values) error {
		if message, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok {
			if checked, ok := message.Interface().(interface{ ValidateAll() error }); ok {
				return checked.ValidateAll()
			}
		}
		return nil
	})
}

func compact(message proto.Message) string {
	var text bytes.Buffer
	if err := json.Compact(&text, must(protojson.MarshalOptions{UseProtoNames: true}.Marshal(message))); err != nil {
		log.Fatal(err)
	}
	return text.String()
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
