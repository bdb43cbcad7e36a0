package gateway

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/adapter/native"
	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// catalog is what /health and then /agents or /backends said. It holds only what
// callers may see: those routes also list prompts, paths and private URLs.
type catalog struct {
	DefaultAgent string    `json:"default_agent_id"`
	Agents       []profile `json:"agents"`
	Backends     []profile `json:"backends"`

	memoryStore bool
	// silent is set once an agent on its memory store has shown that it has no events.
	silent atomic.Bool
}

type profile struct {
	AgentID     string `json:"agent_id"`
	BackendID   string `json:"backend_id"`
	Name        string `json:"name"`
	Description string `json:"description"`
}

func (p profile) id() string { return cmp.Or(p.AgentID, p.BackendID) }

// Ready asks the agent's /health.
func (a *Adapter) Ready(ctx context.Context) error {
	if _, err := a.client.Fetch(ctx, native.Request{Method: http.MethodGet, Path: "/health", Repeatable: true}); err != nil {
		return fmt.Errorf("GET /health: %w", err)
	}
	return nil
}

// Describe lists the agent's profiles, or a gateway's backends, as skills.
func (a *Adapter) Describe(ctx context.Context) (adapter.Description, error) {
	known, err := a.discover(ctx)
	if err != nil {
		return adapter.Description{}, err
	}
	var description adapter.Description
	for _, p := range slices.Concat(known.Agents, known.Backends) {
		name := cmp.Or(p.Name, p.id())
		skill := a2a.AgentSkill{ID: p.id(), Name: name, Description: cmp.Or(p.Description, name), Tags: []string{p.id()}}
		if p.AgentID == "" {
			skill.Tags = append(skill.Tags, "backend") // It tells callers to send the id as backend_id.
		}
		description.Skills = append(description.Skills, skill)
	}
	return description, nil
}

func (a *Adapter) discover(ctx context.Context) (*catalog, error) {
	get := func(path string, into any) error {
		body, err := a.client.Fetch(ctx, native.Request{Method: http.MethodGet, Path: path, Repeatable: true})
		if err == nil {
			err = wire.Unmarshal(body, into)
		}
		if err != nil {
			return fmt.Errorf("GET %s: %w", path, err)
		}
		return nil
	}

	known := &catalog{}
	err := get("/agents", known)
	if native.HasStatus(err, http.StatusNotFound) {
		err = get("/backends", known)
	}
	if err != nil && !native.HasStatus(err, http.StatusNotFound) {
		return nil, err
	}
	var health struct {
		DefaultAgent string `json:"default_agent_id"`
		Store        string `json:"session_repository"`
	}
	_ = get("/health", &health) // It only refines what is known; Ready reports its failures.
	known.DefaultAgent = cmp.Or(known.DefaultAgent, health.DefaultAgent)
	known.memoryStore = health.Store == "memory"
	a.catalog.Store(known)
	return known, nil
}

// resolve fills in the default agent, and refuses ids that the catalog lacks.
func (c *catalog) resolve(target *adapter.Target) error {
	target.Agent = cmp.Or(target.Agent, c.DefaultAgent)
	return cmp.Or(requireListed("agent_id", target.Agent, c.Agents), requireListed("backend_id", target.Backend, c.Backends))
}

func requireListed(field, id string, profiles []profile) error {
	if id == "" || len(profiles) == 0 || slices.ContainsFunc(profiles, func(p profile) bool { return p.id() == id }) {
		return nil
	}
	ids := make([]string, len(profiles))
	for i, p := range profiles {
		ids[i] = p.id()
	}
	return call.Errorf(a2a.ErrInvalidParams, "unknown %s %q; the known ones are: %s", field, id, strings.Join(ids, ", "))
}
