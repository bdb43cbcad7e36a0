package dialect

import (
	"encoding/json"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2apb/v0/pbjson"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// legacyJSON gives events the shape of 0.3 on JSON-RPC, or on REST. The SDK's converters take
// only decoded data, and copy the whole output again at each level of nesting.
type legacyJSON struct{ rest bool }

type legacyTask struct {
	Kind      string            `json:"kind,omitempty"`
	ID        a2a.TaskID        `json:"id"`
	Artifacts []*legacyArtifact `json:"artifacts,omitempty"`
	ContextID string            `json:"contextId"`
	History   []*legacyMessage  `json:"history,omitempty"`
	Metadata  map[string]any    `json:"metadata,omitempty"`
	Status    legacyStatus      `json:"status"`
}

type legacyStatus struct {
	Message   *legacyMessage `json:"message,omitzero"`
	State     string         `json:"state"`
	Timestamp *time.Time     `json:"timestamp,omitzero"`
}

type legacyStatusUpdate struct {
	Kind      string         `json:"kind,omitempty"`
	ContextID string         `json:"contextId"`
	Final     *bool          `json:"final,omitzero"`
	Status    legacyStatus   `json:"status"`
	TaskID    a2a.TaskID     `json:"taskId"`
	Metadata  map[string]any `json:"metadata,omitempty"`
}

type legacyArtifactUpdate struct {
	Kind      string          `json:"kind,omitempty"`
	Append    bool            `json:"append,omitempty"`
	Artifact  *legacyArtifact `json:"artifact"`
	ContextID string          `json:"contextId"`
	LastChunk bool            `json:"lastChunk,omitempty"`
	TaskID    a2a.TaskID      `json:"taskId"`
	Metadata  map[string]any  `json:"metadata,omitempty"`
}

type legacyMessage struct {
	Kind       string         `json:"kind,omitempty"`
	ID         string         `json:"messageId"`
	ContextID  string         `json:"contextId,omitempty"`
	Extensions []string       `json:"extensions,omitempty"`
	Metadata   map[string]any `json:"metadata,omitempty"`
	Parts      []legacyPart   `json:"parts,omitzero"`
	Content    []legacyPart   `json:"content,omitzero"`
	References []a2a.TaskID   `json:"referenceTaskIds,omitempty"`
	Role       string         `json:"role"`
	TaskID     a2a.TaskID     `json:"taskId,omitempty"`
}

type legacyArtifact struct {
	ID          a2a.ArtifactID `json:"artifactId"`
	Description string         `json:"description,omitempty"`
	Extensions  []string       `json:"extensions,omitempty"`
	Metadata    map[string]any `json:"metadata,omitempty"`
	Name        string         `json:"name,omitempty"`
	Parts       []legacyPart   `json:"parts,omitzero"`
}

type legacyPart struct {
	Kind     string         `json:"kind,omitempty"`
	Text     *wire.Text     `json:"text,omitzero"`
	Data     any            `json:"data,omitzero"`
	File     *legacyFile    `json:"file,omitzero"`
	Metadata map[string]any `json:"metadata,omitempty"`
}

type legacyFile struct {
	MimeType  string        `json:"mimeType,omitempty"`
	Name      string        `json:"name,omitempty"`
	Bytes     wire.Verbatim `json:"bytes,omitzero"`
	URI       wire.Text     `json:"uri,omitempty"`
	RESTBytes wire.Verbatim `json:"fileWithBytes,omitzero"`
	RESTURI   wire.Text     `json:"fileWithUri,omitempty"`
}

var legacyRoles = map[a2a.MessageRole]string{a2a.MessageRoleUser: "user", a2a.MessageRoleAgent: "agent"}

func (l legacyJSON) event(event a2a.Event) any {
	switch event := event.(type) {
	case *a2a.Task:
		return l.task(event)
	case *a2a.Message:
		return l.message(event)
	case *a2a.TaskStatusUpdateEvent:
		return l.statusUpdate(event)
	case *a2a.TaskArtifactUpdateEvent:
		return l.artifactUpdate(event)
	default:
		return nil
	}
}

func (l legacyJSON) task(task *a2a.Task) *legacyTask {
	return &legacyTask{
		Kind: l.kind("task"), ID: task.ID, ContextID: task.ContextID, Metadata: task.Metadata,
		Status:    l.status(task.Status),
		Artifacts: each(task.Artifacts, l.artifact),
		History:   each(task.History, l.message),
	}
}

func (l legacyJSON) statusUpdate(update *a2a.TaskStatusUpdateEvent) *legacyStatusUpdate {
	converted := &legacyStatusUpdate{
		Kind: l.kind("status-update"), TaskID: update.TaskID, ContextID: update.ContextID, Metadata: update.Metadata,
		Status: l.status(update.Status),
	}
	if final := Final(update); final || !l.rest {
		converted.Final = &final
	}
	return converted
}

func (l legacyJSON) artifactUpdate(update *a2a.TaskArtifactUpdateEvent) *legacyArtifactUpdate {
	return &legacyArtifactUpdate{
		Kind: l.kind("artifact-update"), TaskID: update.TaskID, ContextID: update.ContextID, Metadata: update.Metadata,
		Artifact: l.artifact(update.Artifact), Append: update.Append, LastChunk: update.LastChunk,
	}
}

func (l legacyJSON) status(status a2a.TaskStatus) legacyStatus {
	converted := legacyStatus{Message: l.message(status.Message), State: string(a2av0.FromV1TaskState(status.State))}
	if l.rest {
		converted.State = string(pbjson.EncodeTaskState(status.State))
	}
	if status.Timestamp != nil {
		converted.Timestamp = new(status.Timestamp.UTC())
	}
	return converted
}

func (l legacyJSON) message(message *a2a.Message) *legacyMessage {
	if message == nil {
		return nil
	}
	converted := &legacyMessage{
		Kind: l.kind("message"), ID: message.ID, TaskID: message.TaskID, ContextID: message.ContextID,
		Extensions: message.Extensions, Metadata: message.Metadata,
	}
	if l.rest {
		converted.Role = message.Role.String()
		converted.Content = l.parts(message.Parts)
	} else {
		converted.Role = legacyRoles[message.Role]
		converted.Parts = l.parts(message.Parts)
		converted.References = message.ReferenceTasks
	}
	return converted
}

func (l legacyJSON) artifact(artifact *a2a.Artifact) *legacyArtifact {
	return &legacyArtifact{
		ID: artifact.ID, Name: artifact.Name, Description: artifact.Description,
		Extensions: artifact.Extensions, Metadata: artifact.Metadata, Parts: l.parts(artifact.Parts),
	}
}

func (l legacyJSON) parts(parts a2a.ContentParts) []legacyPart {
	if l.rest && len(parts) == 0 {
		return nil
	}
	return each(parts, l.part)
}

func (l legacyJSON) part(part *a2a.Part) legacyPart {
	converted := legacyPart{Metadata: part.Metadata}
	switch content := part.Content.(type) {
	case a2a.Text:
		converted.Kind = l.kind("text")
		converted.Text = new(wire.Text(content))
	case a2a.Data:
		converted.Kind = l.kind("data")
		converted.Data = asObject(content.Value)
		if l.rest {
			converted.Data = pbjson.DataPart{Data: converted.Data}
		}
	default:
		converted.Kind = l.kind("file")
		converted.File = l.file(part)
	}
	return converted
}

func (l legacyJSON) file(part *a2a.Part) *legacyFile {
	file := &legacyFile{MimeType: part.MediaType, Name: part.Filename}
	content, isRaw := part.Content.(a2a.Raw)
	switch {
	case isRaw && l.rest:
		file.RESTBytes = wire.Base64(content, 2) // The protobuf field holds base64, and its JSON adds another.
	case isRaw:
		file.Bytes = wire.Base64(content, 1)
	case l.rest:
		file.RESTURI = wire.Text(part.URL())
	default:
		file.URI = wire.Text(part.URL())
	}
	return file
}

// kind returns the name by which JSON-RPC tells types apart. REST has none.
func (l legacyJSON) kind(name string) string {
	if l.rest {
		return ""
	}
	return name
}

// asObject turns data that is not an object into {"value": data}, for clients that read only objects.
func asObject(data any) any {
	raw, _ := data.(json.RawMessage)
	if _, isMap := data.(map[string]any); isMap || jsontext.Value(raw).Kind() == '{' {
		return data
	}
	return map[string]any{"value": data}
}

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
