package mapping

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/itchyny/gojq"
	"go.yaml.in/yaml/v3"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
)

const (
	// timeLimit is for all the expressions of one request or one event.
	timeLimit  = 2 * time.Second
	maxOutputs = 10_000
)

var (
	variableNames = []string{
		"$text", "$content", "$data", "$files", "$message", "$id", "$session", "$resumes", "$tenant", "$agent", "$backend",
		"$pinned", "$vars", "$memory", "$history", "$run", "$answer", "$event", "$raw",
	}
	variablePattern = regexp.MustCompile(`(\$\w+)(?:\.(\w+))?`)
)

// scope is what expressions see: the input, and the variables by name.
type scope struct {
	ctx       context.Context
	input     any
	variables map[string]any
}

// expression is a compiled jq program.
type expression struct {
	line int
	code *gojq.Code
	// variables are only those that it names, since each costs time on every event.
	variables []string
}

func (l *loader) expression(node *yaml.Node, source string) *expression {
	e := &expression{line: node.Line}
	for _, match := range variablePattern.FindAllStringSubmatch(source, -1) {
		name, field := match[1], match[2]
		if _, declared := l.vars[field]; name == "$vars" && field != "" && !declared {
			l.fail(node, "%s is not declared; vars has: %s", match[0], listKeys(l.vars))
		}
		if slices.Contains(variableNames, name) && !slices.Contains(e.variables, name) {
			e.variables = append(e.variables, name)
			if !l.uses[name] {
				l.uses[name], l.mentions[name] = true, node
			}
		}
	}
	query, err := gojq.Parse(source)
	if err == nil {
		e.code, err = gojq.Compile(query, gojq.WithVariables(e.variables))
	}
	if err != nil && strings.Contains(err.Error(), "variable not defined") {
		l.fail(node, "%v; the variables are: %s", err, strings.Join(variableNames, ", "))
	} else if err != nil {
		l.fail(node, "%v in the expression %.80q", err, strings.TrimSpace(source))
	}
	return e
}

// eval returns the outputs that are not null.
func (e *expression) eval(s scope) (values []any, err error) {
	arguments := make([]any, len(e.variables))
	for i, name := range e.variables {
		arguments[i] = s.variables[name]
	}
	for outputs := e.code.RunWithContext(s.ctx, s.input, arguments...); len(values) <= maxOutputs; {
		value, more := outputs.Next()
		switch err, failed := value.(error); {
		case !more:
			return values, nil
		case errors.Is(err, context.DeadlineExceeded):
			return nil, mistake(e.line, "the expression ran for more than %s", timeLimit)
		case failed:
			failure := mistake(e.line, "the expression failed")
			failure.Body = err.Error() // It quotes the values at hand.
			return nil, failure
		case value != nil:
			values = append(values, value)
		}
	}
	return nil, mistake(e.line, "the expression gave more than %d values", maxOutputs)
}

// mistake is a mapping that does not fit a message or a reply. It quotes neither.
func mistake(line int, format string, args ...any) *adapter.Error {
	return &adapter.Error{Kind: "mapping", Err: fmt.Errorf("line %d: %w", line, fmt.Errorf(format, args...))}
}
