package check

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

const columnWidth = 64

// printer sets native events beside what they became. It is a [tap.Tap].
type printer struct {
	out  io.Writer
	full bool

	mu sync.Mutex
	// native is the last event, while nothing has come of it.
	native string
	text   strings.Builder
}

func (p *printer) field(name, value string) {
	if value != "" {
		fmt.Fprintf(p.out, "%-8s %s\n", name, oneLine(value))
	}
}

func (p *printer) begin(text string) {
	p.text.Reset()
	fmt.Fprintf(p.out, "\nmessage  %q\n\n%-*s  %s\n", text, columnWidth, "NATIVE", "A2A")
}

func (p *printer) Sent(method, path string, body []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.flush()
	fmt.Fprintln(p.out, strings.TrimSpace(oneLine(fmt.Sprintf("> %s %s %s", method, cmp.Or(path, "/"), body))))
}

func (p *printer) Received(name, data string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.flush()
	p.native = "< " + oneLine(strings.TrimSpace(name+" "+data))
}

func (p *printer) flush() {
	if p.native != "" {
		p.row("-")
	}
}

func (p *printer) row(result string) {
	native := []rune(p.native)
	if len(native) > columnWidth && p.full {
		fmt.Fprintln(p.out, p.native)
		native = nil
	} else if len(native) > columnWidth {
		native = append(native[:columnWidth-1], '…')
	}
	fmt.Fprintf(p.out, "%-*s  %s\n", columnWidth, string(native), oneLine(result))
	p.native = ""
}

// became is called with the lock held.
func (p *printer) became(event adapter.Event) {
	switch event := event.(type) {
	case adapter.Milestone:
		p.row("status working: " + event.Name)
	case adapter.Delta:
		p.chunk(string(event))
	case adapter.Snapshot:
		p.whole(string(event))
	case adapter.Remember:
		if len(event.Value) == 0 {
			p.row("(forget " + event.Key + ")")
		} else {
			p.row(fmt.Sprintf("(remember %s = %s)", event.Key, p.shortened(string(event.Value))))
		}
	}
}

func (p *printer) chunk(text string) {
	if text != "" {
		p.row(fmt.Sprintf("artifact chunk %q", text))
		p.text.WriteString(text)
	}
}

// whole shows only what a full text adds, as callers get it.
func (p *printer) whole(text string) {
	if added, grew := strings.CutPrefix(text, p.text.String()); grew {
		p.chunk(added)
		return
	}
	p.row(fmt.Sprintf("artifact replaced by %q", text))
	p.text.Reset()
	p.text.WriteString(text)
}

func (p *printer) answered(answer adapter.Answer, nativeDetails bool) {
	text := cmp.Or(answer.Text, p.text.String())
	p.whole(text)
	for _, part := range answer.Parts {
		if data, ok := part.Content.(a2a.Data); ok {
			encoded, _ := wire.Marshal(data.Value)
			p.row("artifact data " + p.shortened(string(encoded)))
		} else {
			p.row(strings.Join(strings.Fields(fmt.Sprint("artifact file ", part.Filename, " ", part.MediaType, " ", part.URL())), " "))
		}
	}
	if len(answer.Native) > 0 && nativeDetails {
		p.row("artifact data: the native reply")
	}
	switch {
	case answer.State == a2a.TaskStateInputRequired:
		p.finish(fmt.Sprintf("status input-required: %q", cmp.Or(answer.Question, text)))
	case answer.State == a2a.TaskStateAuthRequired:
		p.finish(fmt.Sprintf("status auth-required: %q", cmp.Or(answer.Question, text)))
	case answer.State == a2a.TaskStateRejected:
		p.finish("status rejected")
	case answer.Direct:
		p.finish("a direct Message")
	default:
		p.finish("status completed")
	}
	if text != "" {
		fmt.Fprintf(p.out, "\nanswer   %q\n", text)
	}
}

func (p *printer) finish(status string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.row(status)
}

func (p *printer) shortened(text string) string {
	if runes := []rune(text); len(runes) > columnWidth && !p.full {
		return string(runes[:columnWidth-1]) + "…"
	}
	return text
}

// oneLine also keeps an agent's escape sequences away from the terminal.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
