// Package card builds the one agent card that both 1.0 and 0.3 clients accept.
package card

import (
	"cmp"
	"encoding/json"
	"net"
	"net/url"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/config"
	"github.com/a2a-sidecar/a2a-sidecar/internal/edge/kagent"
)

// The paths of the two JSON bindings. gRPC shares their port.
const (
	RPCPath  = "/a2a"
	RESTPath = "/a2a/rest"
)

// Builder makes cards from the settings and from what the agent says about itself.
type Builder struct {
	config       *config.Config
	schemes      a2a.NamedSecuritySchemes
	requirements a2a.SecurityRequirementsOptions
}

// NewBuilder takes the schemes of the auth mode, which the settings may replace.
func NewBuilder(c *config.Config, schemes a2a.NamedSecuritySchemes) (b *Builder, err error) {
	b = &Builder{config: c, schemes: schemes}
	if c.SecuritySchemes != "" {
		if b.schemes, err = parseSchemes(c.SecuritySchemes); err != nil {
			return nil, err
		}
	}
	b.requirements, err = parseRequirements(c.Security, b.schemes)
	return b, err
}

// Build returns the card for callers who reach the sidecar at base.
func (b *Builder) Build(agent adapter.Description, base *url.URL, extended bool) *a2a.AgentCard {
	c := b.config
	card := &a2a.AgentCard{
		Name:                cmp.Or(c.CardName, agent.Name, "Agent"),
		Description:         cmp.Or(c.CardDescription, agent.Description, "An agent served over A2A by a2a-sidecar."),
		Version:             cmp.Or(c.CardVersion, agent.Version, "1.0.0"),
		SupportedInterfaces: interfaces(base),
		Capabilities: a2a.AgentCapabilities{
			Streaming: c.TaskMode, PushNotifications: c.Pushes(), ExtendedAgentCard: c.Auth.Authenticates(),
		},
		DefaultInputModes: orTextAndJSON(agent.InputModes), DefaultOutputModes: orTextAndJSON(agent.OutputModes),
		SecuritySchemes: b.schemes, SecurityRequirements: b.requirements,
	}
	if c.TaskMode {
		card.Capabilities.Extensions = []a2a.AgentExtension{{URI: kagent.Extension, Description: "Questions in the form that kagent's remote tool can answer."}}
	}
	if c.PublicSkills || extended {
		for _, skill := range agent.Skills {
			skill.Name = cmp.Or(skill.Name, skill.ID)
			skill.Description = cmp.Or(skill.Description, skill.Name)
			if len(skill.Tags) == 0 {
				skill.Tags = []string{skill.ID}
			}
			card.Skills = append(card.Skills, skill)
		}
	}
	if len(card.Skills) == 0 { // A card must have one. Its tag says that the id is no agent_id.
		card.Skills = []a2a.AgentSkill{{ID: "chat", Name: card.Name, Description: card.Description, Tags: []string{"default"}}}
	}
	return card
}

func orTextAndJSON(modes []string) []string {
	if len(modes) == 0 {
		return []string{"text/plain", "application/json"}
	}
	return modes
}

func interfaces(base *url.URL) []*a2a.AgentInterface {
	port := cmp.Or(base.Port(), map[string]string{"http": "80", "https": "443"}[base.Scheme])
	var all []*a2a.AgentInterface
	for _, version := range []a2a.ProtocolVersion{a2a.Version, a2av0.Version} {
		all = append(all,
			&a2a.AgentInterface{ProtocolVersion: version, ProtocolBinding: a2a.TransportProtocolJSONRPC, URL: base.String() + RPCPath},
			&a2a.AgentInterface{ProtocolVersion: version, ProtocolBinding: a2a.TransportProtocolHTTPJSON, URL: base.String() + RESTPath})
		if base.Path == "" { // A gRPC target cannot carry a path prefix.
			all = append(all, &a2a.AgentInterface{ProtocolVersion: version, ProtocolBinding: a2a.TransportProtocolGRPC, URL: net.JoinHostPort(base.Hostname(), port)})
		}
	}
	return all
}

// Union encodes a card with the fields of 0.3 beside those of 1.0. The SDK has a card for
// both versions too, but it wraps security schemes in keys that 1.0 clients, its own included, cannot read.
func Union(card *a2a.AgentCard) ([]byte, error) {
	type legacyInterface struct {
		URL       string                `json:"url"`
		Transport a2a.TransportProtocol `json:"transport"`
	}
	var legacy []legacyInterface
	for _, endpoint := range card.SupportedInterfaces {
		if endpoint.ProtocolVersion == a2av0.Version {
			legacy = append(legacy, legacyInterface{endpoint.URL, endpoint.ProtocolBinding})
		}
	}
	schemes, err := unionSchemes(card.SecuritySchemes)
	if err != nil {
		return nil, err
	}
	return json.Marshal(struct {
		*a2a.AgentCard
		Schemes    map[string]object          `json:"securitySchemes,omitempty"`
		Security   []a2a.SecurityRequirements `json:"security,omitempty"`
		Version    string                     `json:"protocolVersion"`
		URL        string                     `json:"url"`
		Transport  a2a.TransportProtocol      `json:"preferredTransport"`
		Interfaces []legacyInterface          `json:"additionalInterfaces"`
		Extended   bool                       `json:"supportsAuthenticatedExtendedCard,omitempty"`
	}{card, schemes, card.SecurityRequirements, "0.3.0", legacy[0].URL, legacy[0].Transport, legacy, card.Capabilities.ExtendedAgentCard})
}
