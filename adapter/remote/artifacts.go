package remote

import (
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
)

// overhead is what an artifact or part counts toward the size limit, however empty it is.
const overhead = 64

// artifacts is a task's output as one answer. Text runs on within an artifact, since
// agents store a part for each token, and each artifact starts a new line.
type artifacts struct {
	all  []*artifact
	byID map[a2a.ArtifactID]*artifact
	size int
	// shown is true if all of the text has been emitted, and tail is where that text ends.
	shown bool
	tail  *artifact
}

type artifact struct {
	text  []byte
	parts []*a2a.Part
	size  int
}

func (a *artifacts) replace(all []*a2a.Artifact) {
	*a = artifacts{}
	for _, next := range all {
		if next != nil {
			a.add(a.find(next.ID), next.Parts)
		}
	}
}

// take makes a message the whole answer.
func (a *artifacts) take(message *a2a.Message) {
	*a = artifacts{}
	for i, part := range message.Parts {
		a.add(a.find(a2a.ArtifactID(strconv.Itoa(i))), a2a.ContentParts{part})
	}
}

// update applies a chunk, and returns the event that brings callers up to date.
func (a *artifacts) update(chunk *a2a.Artifact, appends bool) adapter.Event {
	target := a.find(chunk.ID)
	if !appends {
		a.shown = a.shown && len(target.text) == 0
		a.size -= target.size
		*target = artifact{}
	}
	added := a.add(target, chunk.Parts)
	switch {
	case !a.shown:
		return a.snapshot()
	case added == "" || target == a.tail:
		return adapter.Delta(added)
	case a.tail != nil && target == a.all[len(a.all)-1]:
		a.tail = target
		return adapter.Delta("\n" + added)
	default:
		return a.snapshot()
	}
}

func (a *artifacts) find(id a2a.ArtifactID) *artifact {
	if a.byID == nil {
		a.byID = map[a2a.ArtifactID]*artifact{}
	}
	if a.byID[id] == nil {
		a.byID[id] = &artifact{}
		a.all, a.size = append(a.all, a.byID[id]), a.size+overhead+len(id)
	}
	return a.byID[id]
}

// add returns the text that it has added.
func (a *artifacts) add(target *artifact, parts a2a.ContentParts) string {
	textBefore, size := len(target.text), 0
	for _, part := range parts {
		if part == nil || part.Content == nil {
			continue
		}
		switch content := part.Content.(type) {
		case a2a.Text:
			target.text, size = append(target.text, content...), size+len(content)
			continue
		case a2a.Data:
			value := unmasked(content.Value)
			part.Content, size = a2a.Data{Value: value}, size+len(value)
		case a2a.Raw:
			size += len(content)
		case a2a.URL:
			size += len(content)
		}
		for key, decoded := range part.Metadata {
			value := unmasked(decoded)
			part.Metadata[key], size = value, size+len(key)+len(value)
		}
		target.parts, size = append(target.parts, part), size+overhead+len(part.Filename)+len(part.MediaType)
	}
	target.size, a.size = target.size+size, a.size+size
	return string(target.text[textBefore:])
}

func (a *artifacts) snapshot() adapter.Snapshot {
	a.shown, a.tail = true, nil
	for _, next := range a.all {
		if len(next.text) > 0 {
			a.tail = next
		}
	}
	return adapter.Snapshot(a.text())
}

func (a *artifacts) text() string {
	var text strings.Builder
	for _, next := range a.all {
		if len(next.text) > 0 && text.Len() > 0 {
			text.WriteByte('\n')
		}
		text.Write(next.text)
	}
	return text.String()
}

func (a *artifacts) parts() (parts []*a2a.Part) {
	for _, next := range a.all {
		parts = append(parts, next.parts...)
	}
	return parts
}
