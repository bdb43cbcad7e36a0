package builtin_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/adapter/builtin"
)

const agentURL = "http://127.0.0.1:8000"

func TestEachNameGivesItsAdapterWhichKnowsWhetherPinsArrive(t *testing.T) {
	const simple = "../../examples/mappings/simple.yaml"
	for name, want := range map[string]string{
		"Gateway": "*gateway.Adapter <nil>",
		"A2A":     "*remote.Adapter A2A_PINNED_FIELDS cannot be enforced",
		"OpenAI":  "*mapping.Adapter <nil>",
		simple:    "*mapping.Adapter mapping " + simple + ": A2A_PINNED_FIELDS is set",
	} {
		agent, err := builtin.New(builtin.Options{Name: name, URL: agentURL})
		if checker, ok := agent.(adapter.PinChecker); ok {
			err = checker.CheckPins()
		}
		if got := fmt.Sprintf("%T %v", agent, err); !strings.HasPrefix(got, want) {
			t.Errorf("%s gives %s, want %s", name, got, want)
		}
	}
}

func TestAMistakeGivesNoAdapter(t *testing.T) {
	for words, options := range map[string]builtin.Options{
		"it must be gateway, ag-ui,": {Name: "opnai", URL: agentURL},
		`sets "engine"`:              {Name: "openai", URL: agentURL, Vars: map[string]string{"engine": "m"}},
		"URL must be like":           {Name: "a2a"},
	} {
		if agent, err := builtin.New(options); agent != nil || err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%+v gives %v and the error %v", options, agent, err)
		}
	}
}
