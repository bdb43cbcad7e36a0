package proxy

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/genproto/googleapis/rpc/code"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/edge/dialect"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// route is a REST path. Its named groups are fields of the method's request.
type route struct {
	verb   string
	path   *regexp.Regexp
	method *call.Method
}

// newRoute lets the path follow a first segment: "v1" for A2A 0.3, or else a tenant.
func newRoute(verb, path string, method *call.Method) route {
	path = regexp.MustCompile(`\{(\w+)\}`).ReplaceAllString(path, `(?P<$1>[^/:]+)`)
	return route{verb, regexp.MustCompile(`^(?:(?P<tenant>[^/]+)/)??` + path + `$`), method}
}

var routes = []route{
	newRoute("POST", "message:send", call.SendMessage),
	newRoute("POST", "message:stream", call.SendStreamingMessage),
	newRoute("GET", "tasks", call.ListTasks),
	newRoute("GET", "tasks/{id}", call.GetTask),
	newRoute("POST", "tasks/{id}:cancel", call.CancelTask),
	newRoute("POST", "tasks/{id}:subscribe", call.SubscribeToTask),
	newRoute("GET", "tasks/{id}:subscribe", call.SubscribeToTask), // The specification has both verbs.
	newRoute("POST", "tasks/{taskId}/pushNotificationConfigs", call.CreatePushConfig),
	newRoute("GET", "tasks/{taskId}/pushNotificationConfigs", call.ListPushConfigs),
	newRoute("GET", "tasks/{taskId}/pushNotificationConfigs/{id}", call.GetPushConfig),
	newRoute("DELETE", "tasks/{taskId}/pushNotificationConfigs/{id}", call.DeletePushConfig),
	newRoute("GET", "(?:extendedAgentCard|card)", call.GetExtendedCard),
}

func (e *edge) serveREST(w http.ResponseWriter, r *http.Request, path string) {
	x := &exchange{edge: e, w: w, r: r, framing: restFraming{r}, dialect: dialect.Current{}}
	body, err := x.begin()
	var fields map[string]any
	if err == nil {
		x.method, fields, err = matchRoute(r, path)
	}
	if fields["tenant"] == "v1" {
		x.dialect = dialect.LegacyREST{}
		delete(fields, "tenant")
	}
	if err == nil {
		_, err = negotiate(r, x.dialect.Version(), true)
	}
	if err == nil && len(body) > 0 {
		if syntax := (*jsontext.Value)(&body).Compact(); syntax != nil {
			err = call.Errorf(a2a.ErrParseError, "the body is not valid JSON: %s", wire.Explain(syntax))
		}
	}
	if err != nil {
		x.refuse(err)
		return
	}

	x.run(func(request any) error {
		if len(body) > 0 {
			if err := x.dialect.Decode(body, request); err != nil {
				return invalidParams(err)
			}
		}
		encoded, err := wire.Marshal(fields)
		if err == nil {
			err = dialect.Current{}.Decode(encoded, request)
		}
		return invalidParams(err)
	})
}

// matchRoute returns the method, and the request's fields from the path and the query.
func matchRoute(r *http.Request, path string) (*call.Method, map[string]any, error) {
	for _, candidate := range routes {
		values := candidate.path.FindStringSubmatch(path)
		if values == nil || candidate.verb != r.Method {
			continue
		}
		fields := map[string]any{}
		if r.Method == http.MethodGet {
			fields = queryFields(r.URL.Query())
		}
		for i, name := range candidate.path.SubexpNames() {
			if name != "" && values[i] != "" {
				fields[name], _ = url.PathUnescape(values[i]) // net/http has parsed the path once already.
			}
		}
		return candidate.method, fields, nil
	}
	return nil, nil, call.Errorf(a2a.ErrMethodNotFound, "there is no route %s %.200q", r.Method, r.URL.Path)
}

// queryFields gives each parameter its JSON type, so that it is checked like a body's field.
func queryFields(query url.Values) map[string]any {
	fields := map[string]any{}
	for name := range query {
		value, literal := query.Get(name), jsontext.Value(strings.ToLower(query.Get(name)))
		switch name = strings.ToLower(strings.ReplaceAll(name, "_", "")); {
		case value == "" || name == "id" || name == "taskid" || name == "tenant":
		case (name == "pagesize" || name == "historylength" || name == "includeartifacts") && literal.IsValid():
			fields[name] = literal
		case name == "lastupdatedafter": // 0.3's name
			fields["statusTimestampAfter"] = value
		default:
			fields[name] = strings.Replace(value, "TASK_STATE_CANCELLED", string(a2a.TaskStateCanceled), 1)
		}
	}
	return fields
}

type restFraming struct{ request *http.Request }

func (restFraming) name() string                   { return "rest" }
func (restFraming) result(encoded []byte) [][]byte { return [][]byte{encoded} }

// contentType gives the newer type only to callers who show that they know it.
func (f restFraming) contentType() string {
	const a2aJSON = "application/a2a+json"
	if strings.Contains(f.request.Header.Get("Accept")+f.request.Header.Get("Content-Type"), a2aJSON) {
		return a2aJSON
	}
	return "application/json"
}

func (restFraming) failure(kind call.Kind, message string) (int, [][]byte) {
	type status struct {
		Code    int         `json:"code"`
		Status  string      `json:"status"`
		Message string      `json:"message"`
		Details []errorInfo `json:"details"`
	}
	encoded, _ := wire.Marshal(map[string]status{"error": {kind.HTTP, code.Code_name[int32(kind.GRPC)], message, detailsOf(kind)}})
	return kind.HTTP, [][]byte{encoded}
}
