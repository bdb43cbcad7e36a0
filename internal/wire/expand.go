package wire

import (
	"bytes"
	"encoding/json"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Expand copies an event with its raw JSON decoded, for the SDK's converters to 0.3
// and protobuf. They carry only objects as data, so other data becomes {"value": data}.
func Expand[E a2a.Event](event E) E {
	var expanded a2a.Event = event
	switch original := expanded.(type) {
	case *a2a.Message:
		expanded = expandMessage(original)
	case *a2a.Task:
		task := *original
		task.Status.Message = expandMessage(task.Status.Message)
		task.History = each(task.History, expandMessage)
		task.Artifacts = each(task.Artifacts, expandArtifact)
		task.Metadata = expandMetadata(task.Metadata)
		expanded = &task
	case *a2a.TaskStatusUpdateEvent:
		update := *original
		update.Status.Message = expandMessage(update.Status.Message)
		update.Metadata = expandMetadata(update.Metadata)
		expanded = &update
	case *a2a.TaskArtifactUpdateEvent:
		update := *original
		update.Artifact = expandArtifact(update.Artifact)
		update.Metadata = expandMetadata(update.Metadata)
		expanded = &update
	}
	return expanded.(E) //nolint:forcetypeassert // Each case keeps its type.
}

// Plain turns a [json.RawMessage] into maps, slices and [json.Number]s, and returns
// any other value as it is.
func Plain(value any) any {
	raw, ok := value.(json.RawMessage)
	if !ok {
		return value
	}
	var plain any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	_ = decoder.Decode(&plain) // Raw values are validated where they enter.
	return plain
}

func expandMessage(original *a2a.Message) *a2a.Message {
	if original == nil {
		return nil
	}
	message := *original
	message.Parts = each(message.Parts, expandPart)
	message.Metadata = expandMetadata(message.Metadata)
	return &message
}

func expandArtifact(original *a2a.Artifact) *a2a.Artifact {
	artifact := *original
	artifact.Parts = each(artifact.Parts, expandPart)
	artifact.Metadata = expandMetadata(artifact.Metadata)
	return &artifact
}

func expandPart(original *a2a.Part) *a2a.Part {
	part := *original
	part.Metadata = expandMetadata(part.Metadata)
	if data, ok := part.Content.(a2a.Data); ok {
		value := Plain(data.Value)
		if _, isObject := value.(map[string]any); !isObject {
			value = map[string]any{"value": value}
		}
		part.Content = a2a.Data{Value: value}
	}
	return &part
}

func expandMetadata(original map[string]any) map[string]any {
	if original == nil {
		return nil
	}
	metadata := make(map[string]any, len(original))
	for key, value := range original {
		metadata[key] = Plain(value)
	}
	return metadata
}

func each[T any](items []T, convert func(T) T) []T {
	var converted []T
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}
