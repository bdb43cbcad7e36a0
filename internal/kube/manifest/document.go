package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/a2a-sidecar/a2a-sidecar/internal/kube/inject"
)

// document is one part of a file. Unless it is changed, it is written as it was read.
type document struct {
	// separator is the line of dashes before the text, if there is one.
	separator string
	text      string
	isJSON    bool
	// root is nil if the text holds nothing but comments.
	root    *yaml.Node
	changed bool
}

var separatorLine = regexp.MustCompile(`(?m)^---([ \t]+(#.*)?)?\r?(\n|\z)`)

func parse(text string) (documents []*document, err error) {
	start, separator := 0, ""
	for _, bounds := range append(separatorLine.FindAllStringIndex(text, -1), []int{len(text), len(text)}) {
		part := text[start:bounds[0]]
		parsed := parseJSON(part)
		if parsed == nil {
			parsed = []*document{{text: part}}
			if parsed[0].root, err = parseYAML(part); err != nil {
				// Reading it again in its place gives the error the file's line numbers.
				_, err = parseYAML(strings.Repeat("\n", strings.Count(text[:start], "\n")) + part)
				return nil, err
			}
		}
		parsed[0].separator = separator
		documents = append(documents, parsed...)
		start, separator = bounds[1], text[bounds[0]:bounds[1]]
	}
	return documents, nil
}

// parseJSON returns nil unless the text is one or more JSON objects or arrays.
func parseJSON(text string) (documents []*document) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	for start := 0; ; start = int(decoder.InputOffset()) {
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) && documents != nil {
			documents[len(documents)-1].text += text[start:]
			return documents
		} else if err != nil {
			return nil
		}
		node, err := toNode(value)
		if err != nil || node.Kind == yaml.ScalarNode {
			return nil
		}
		root := &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{node}}
		documents = append(documents, &document{text: text[start:decoder.InputOffset()], isJSON: true, root: root})
	}
}

func parseYAML(text string) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(strings.ReplaceAll(text, "\r\n", "\n")))
	var root, next yaml.Node
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := decoder.Decode(&next); err == nil {
		return nil, fmt.Errorf("line %d: --- must stand on a line of its own", next.Line)
	} else if !errors.Is(err, io.EOF) {
		return nil, err
	}
	if object := root.Content[0]; object.Kind == yaml.ScalarNode && object.Tag != "!!null" {
		return nil, fmt.Errorf("line %d: this is not a Kubernetes object", object.Line)
	}
	// Repeated keys are for kubectl to judge, but aliases without end must not be spelt out.
	if err := root.Decode(new(any)); err != nil && (!errors.As(err, new(*yaml.TypeError)) || strings.Contains(text, "a2a-sidecar/")) {
		return nil, err
	} else if err != nil {
		return nil, nil
	}
	return standalone(&root), nil
}

// objects returns the document's object, or the items of its list.
func (d *document) objects() []*yaml.Node {
	if d.root == nil {
		return nil
	}
	return objectsIn(d.root.Content[0])
}

func objectsIn(node *yaml.Node) (objects []*yaml.Node) {
	list := itemsOf(node)
	if list == nil {
		return []*yaml.Node{node}
	}
	kind := strings.TrimSuffix(scalar(node, "kind"), "List")
	for _, item := range list.Content {
		// The API's own lists, such as a PodList, leave the kind out of their items.
		if kind != "" && item.Kind == yaml.MappingNode && child(item, "kind") == nil {
			_ = apply(item, []inject.Operation{{Path: []string{"apiVersion"}, Value: scalar(node, "apiVersion")}, {Path: []string{"kind"}, Value: kind}})
		}
		objects = append(objects, objectsIn(item)...)
	}
	return objects
}

func itemsOf(node *yaml.Node) *yaml.Node {
	if strings.HasSuffix(scalar(node, "kind"), "List") {
		node = child(node, "items")
	}
	if node == nil || node.Kind != yaml.SequenceNode {
		return nil
	}
	return node
}

// drop removes objects from a list, or empties a document that is one.
func (d *document) drop(unwanted func(*yaml.Node) bool) {
	if !slices.ContainsFunc(d.objects(), unwanted) {
		return
	}
	if list := itemsOf(d.root.Content[0]); list != nil {
		list.Content, d.changed = slices.DeleteFunc(list.Content, unwanted), true
	} else {
		*d = document{}
	}
}

// add puts an object in a JSON document, which becomes a list if it is not one.
func (d *document) add(object *yaml.Node) {
	if node := d.root.Content[0]; scalar(node, "kind") != "List" && node.Kind != yaml.SequenceNode {
		list, _ := toNode(map[string]any{"apiVersion": "v1", "kind": "List", "items": []string{}})
		itemsOf(list).Content, d.root.Content[0] = objectsIn(node), list
	}
	list := itemsOf(d.root.Content[0])
	list.Content, d.changed = append(list.Content, object), true
}

// write ends the lines that it makes with newline.
func (d *document) write(out *bytes.Buffer, newline string) error {
	if d.separator != "" && out.Len() > 0 && !bytes.HasSuffix(out.Bytes(), []byte("\n")) {
		out.WriteString(newline)
	}
	out.WriteString(d.separator)
	if !d.changed {
		out.WriteString(d.text)
		return nil
	}
	text, err := d.encode()
	out.WriteString(strings.ReplaceAll(text, "\n", newline))
	return err
}

func (d *document) encode() (string, error) {
	var text bytes.Buffer
	if d.isJSON {
		compact, err := toJSON(d.root)
		if err == nil {
			err = json.Indent(&text, compact, "", "  ")
		}
		return text.String() + "\n", err
	}
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(d.root), encoder.Close())
	return text.String(), err
}
