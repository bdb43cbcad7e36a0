// Package check tries an adapter against its agent, and tells a person what happened.
package check

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/uuid"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/config"
	"github.com/a2a-sidecar/a2a-sidecar/internal/tap"
)

const probeLimit = 10 * time.Second

// Options says how far a check goes.
type Options struct {
	// Messages are sent in order, in one new conversation.
	Messages []string
	// Full prints native events whole.
	Full bool
}

// checker holds a check's conversation, as the task engine would.
type checker struct {
	config  *config.Config
	agent   adapter.Adapter
	printer *printer

	session string
	target  adapter.Target
	memory  map[string]json.RawMessage
	paused  bool
}

// Run prints its findings, and returns an error that says what to mend.
func Run(ctx context.Context, out io.Writer, c *config.Config, agent adapter.Adapter, options Options) error {
	k := &checker{
		config: c, agent: agent, printer: &printer{out: out, full: options.Full},
		session: uuid.NewString(), target: adapter.Target{Tenant: "default"}, memory: map[string]json.RawMessage{},
	}
	if err := k.reach(ctx); err != nil {
		return err
	}
	for _, text := range options.Messages {
		if err := k.send(ctx, text); err != nil {
			return err
		}
	}
	if abandoner, ok := agent.(adapter.Abandoner); ok && k.paused {
		ctx, cancel := context.WithTimeout(ctx, probeLimit)
		defer cancel()
		abandoner.Abandon(ctx, &adapter.Turn{Session: k.session, Target: k.target, Memory: k.memory})
	}
	if len(options.Messages) == 0 {
		fmt.Fprintln(out, "\nThe agent is there. To try a real message, add --send hello.")
	}
	return nil
}

func (k *checker) reach(ctx context.Context) error {
	k.printer.field("agent", string(k.config.AgentURL))
	k.printer.field("adapter", k.config.Adapter)
	if mapping, ok := k.agent.(interface{ Vars() []string }); ok {
		k.printer.field("vars", strings.Join(mapping.Vars(), ", "))
	}

	probe, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	var description adapter.Description
	err := k.agent.Ready(probe)
	if err == nil {
		description, err = k.agent.Describe(probe)
	}
	if err != nil {
		k.printer.field("ready", "no")
		return k.explain(ctx, err)
	}
	// Many servers have a /health, but only this adapter's own kind lists agents too.
	if k.usesGateway() && len(description.Skills) == 0 {
		if advice := k.detect(ctx); advice != "" {
			return fmt.Errorf("the agent does not speak the gateway protocol\n%s", advice)
		}
		k.printer.field("note", "it lists no agents at /agents or /backends; if it speaks another protocol, set A2A_ADAPTER")
	}

	k.printer.field("ready", "yes")
	k.printer.field("name", description.Name)
	k.printer.field("takes", strings.Join(description.InputModes, ", "))
	var skills []string
	for _, skill := range description.Skills {
		skills = append(skills, skill.ID)
	}
	k.printer.field("skills", strings.Join(skills, ", "))
	return nil
}

func (k *checker) usesGateway() bool { return strings.EqualFold(k.config.Adapter, "gateway") }

func (k *checker) send(ctx context.Context, text string) error {
	message := &a2a.Message{ID: uuid.NewString(), ContextID: k.session, Role: a2a.MessageRoleUser, Parts: a2a.ContentParts{a2a.NewTextPart(text)}}
	turn := &adapter.Turn{ID: uuid.NewString(), Session: k.session, Target: k.target, Message: message, Resumes: k.paused}
	limited, cancel := context.WithTimeout(ctx, k.config.TaskTimeout.Duration())
	defer cancel()
	if err := k.agent.Check(limited, turn); err != nil {
		return fmt.Errorf("the adapter refuses the message: %w", err)
	}
	k.target, turn.Memory = turn.Target, maps.Clone(k.memory)

	k.printer.begin(text)
	answer, err := k.agent.Run(tap.With(limited, k.printer), turn, func(event adapter.Event) {
		k.printer.mu.Lock()
		defer k.printer.mu.Unlock()
		if kept, ok := event.(adapter.Remember); ok {
			if k.memory[kept.Key] = kept.Value; len(kept.Value) == 0 {
				delete(k.memory, kept.Key)
			}
		}
		k.printer.became(event)
	})
	if err != nil {
		status := "status failed"
		switch failure, ok := errors.AsType[*adapter.Error](err); {
		case ok && failure.NotSent && k.paused:
			status = "status unchanged: the answer was not sent, and may be given again"
		case ok && failure.Kind == "status":
			k.printer.Received(fmt.Sprint("HTTP ", failure.Status), failure.Body)
		}
		k.printer.finish(status)
		return k.explain(ctx, cmp.Or(limited.Err(), err))
	}
	k.paused = answer.State == a2a.TaskStateInputRequired || answer.State == a2a.TaskStateAuthRequired
	k.printer.answered(answer, k.config.NativeDetails)
	return nil
}
