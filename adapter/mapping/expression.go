package mapping

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/itchyny/gojq"
	"go.yaml.in/yaml/v3"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
)

const (
	// timeLimit is for all the expressions of one request or one event.
	timeLimit  = 2 * time.Second
	maxOutputs = 10_000
	// maxOutputBytes counts text, and valueBytes for each value.
	maxOutputBytes, valueBytes = 64 << 20, 16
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
//
// gojq's del writes to the objects below it, even to a program's constants. So no two
// turns run one copy of the code, and what comes out of it is copied.
type expression struct {
	line  int
	codes sync.Pool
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
			l.uses[name] = cmp.Or(l.uses[name], node)
		}
	}
	query, err := gojq.Parse(source)
	if err == nil {
		_, err = gojq.Compile(query, gojq.WithVariables(e.variables), gojq.WithEnvironLoader(func() []string {
			l.fail(node, "expressions cannot read the environment; use A2A_AGENT_HEADERS for credentials, and vars for other values")
			return nil
		}))
	}
	e.codes.New = func() any {
		code, _ := gojq.Compile(query, gojq.WithVariables(e.variables)) // It compiled above.
		return code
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
	code, _ := e.codes.Get().(*gojq.Code)
	defer e.codes.Put(code)
	room := maxOutputBytes
	for outputs := code.RunWithContext(s.ctx, s.input, arguments...); len(values) <= maxOutputs; {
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
			if values = append(values, copyWithin(value, &room)); room < 0 {
				return nil, mistake(e.line, "the expression gave more than %d bytes", maxOutputBytes)
			}
		}
	}
	return nil, mistake(e.line, "the expression gave more than %d values", maxOutputs)
}

// copyWithin takes a value's size from room, and copies no deeper once that has run out.
func copyWithin(value any, room *int) any {
	if *room -= valueBytes; *room < 0 {
		return nil
	}
	switch original := value.(type) {
	case string:
		*room -= len(original)
	case []any:
		items := make([]any, len(original))
		for i, item := range original {
			items[i] = copyWithin(item, room)
		}
		return items
	case map[string]any:
		members := make(map[string]any, len(original))
		for key, member := range original {
			*room -= len(key)
			members[key] = copyWithin(member, room)
		}
		return members
	}
	return value
}

// mistake is a mapping that does not fit a message or a reply. It quotes neither.
func mistake(line int, format string, args ...any) *adapter.Error {
	return &adapter.Error{Kind: "mapping", Err: fmt.Errorf("line %d: %w", line, fmt.Errorf(format, args...))}
}
