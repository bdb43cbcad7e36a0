package manifest

import (
	"encoding/json"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/a2a-sidecar/a2a-sidecar/internal/kube/inject"
)

// toJSON reads a node as kubectl would.
func toJSON(node *yaml.Node) ([]byte, error) {
	text, err := yaml.Marshal(node)
	if err != nil {
		return nil, err
	}
	return kubeyaml.YAMLToJSON(text)
}

// toNode writes a value in block style, with its fields in their order.
func toNode(value any) (*yaml.Node, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	restyle(document.Content[0])
	return document.Content[0], nil
}

func restyle(node *yaml.Node) {
	if node.Style = 0; node.Tag == "!!str" {
		_ = node.Encode(node.Value) // This quotes what kubectl would take for another type, such as "on".
	}
	for _, child := range node.Content {
		restyle(child)
	}
}

// standalone copies a node with its aliases and merges spelt out, so that an edit
// changes one place only. A Pod's labels are often an alias of the workload's selector.
func standalone(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	copied := *node
	copied.Anchor, copied.Content = "", nil
	if copied.Style == yaml.FoldedStyle {
		copied.Style = yaml.LiteralStyle // The library adds line breaks to some folded text.
	}
	for _, child := range node.Content {
		copied.Content = append(copied.Content, standalone(child))
	}
	if merged := child(&copied, "<<"); merged != nil {
		remove(&copied, "<<")
		sources := []*yaml.Node{merged}
		if merged.Kind == yaml.SequenceNode {
			sources = merged.Content
		}
		for _, source := range sources {
			for entry := range slices.Chunk(source.Content, 2) {
				if child(&copied, entry[0].Value) == nil {
					copied.Content = append(copied.Content, entry...)
				}
			}
		}
	}
	return &copied
}

// place returns where in a node's content the value of a key or index is, or -1.
func place(node *yaml.Node, step string) int {
	if index, err := strconv.Atoi(step); err == nil && node.Kind == yaml.SequenceNode {
		return index
	}
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if node.Content[i].Value == step {
			return i + 1
		}
	}
	return -1
}

// child returns nil if the path leads nowhere.
func child(node *yaml.Node, path ...string) *yaml.Node {
	for _, step := range path {
		at := place(node, step)
		if at < 0 {
			return nil
		}
		node = node.Content[at]
	}
	return node
}

func scalar(node *yaml.Node, path ...string) string {
	if found := child(node, path...); found != nil {
		return found.Value
	}
	return ""
}

func remove(parent *yaml.Node, step string) {
	last := place(parent, step)
	first := last
	if parent.Kind == yaml.MappingNode {
		first--
	}
	parent.Content = slices.Delete(parent.Content, first, last+1)
}

// apply edits an object in place, and so keeps its order and comments.
func apply(object *yaml.Node, patch []inject.Operation) error {
	for _, operation := range patch {
		last := len(operation.Path) - 1
		parent, step := child(object, operation.Path[:last]...), operation.Path[last]
		if operation.Value == nil {
			remove(parent, step)
			continue
		}
		value, err := toNode(operation.Value)
		if err != nil {
			return err
		}
		if old := child(parent, step); old != nil {
			if value.Kind == yaml.ScalarNode {
				value.LineComment = old.LineComment
			}
			*old = *value
		} else if step == "-" {
			parent.Content = append(parent.Content, value)
		} else {
			parent.Content = append(parent.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: step}, value)
		}
	}
	return nil
}
