package mapping_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/adapter/mapping"
)

func TestACallersTextStaysText(t *testing.T) {
	c := converse(t, someRules+`
request:
  path: /ask/${ $text }?q=${ $text }&fixed=1
  headers: {X-Text: "${ $text }"}
  body: {whole: "${ $text }", within: "<${ $text }>"}`)
	const text = `a..b?c=d&e#f+ ", "x": ${ $session }\`
	same(t, c.say(text), "hi")
	const escaped = `a..b%3Fc%3Dd%26e%23f%2B%20%22%2C%20%22x%22%3A%20%24%7B%20%24session%20%7D%5C`
	same(t, c.lines(), []string{"POST /ask/" + escaped + "?q=" + escaped + "&fixed=1"})
	same(t, c.got()[0].header.Get("X-Text"), text)
	const quoted = `a..b?c=d&e#f+ \", \"x\": ${ $session }\\`
	same(t, c.got()[0].body, `{"whole":"`+quoted+`","within":"<`+quoted+`>"}`)

	for _, text := range []string{"..", ".", "", "a/admin", "a\r\nX-Admin: 1"} {
		_, err := c.run(t.Context(), a2a.ContentParts{a2a.NewTextPart(text)})
		if failure, _ := errors.AsType[*adapter.Error](err); failure == nil || !failure.NotSent || len(c.got()) > 0 {
			t.Errorf("%q gave %v, and the agent got %v", text, err, c.lines())
		}
	}
}

// net/http repeats such requests by itself when a connection that it reused breaks.
func TestATurnIsNeverSentTwice(t *testing.T) {
	for _, request := range []string{`{method: GET, path: "/?q=${ $text }"}`, `{headers: {Idempotency-Key: "${ $id }"}}`} {
		c := converse(t, someRules+"request: "+request)
		same(t, c.say("a/b"), "hi")
		same(t, c.say("pay", cut(whole(""))), "failed: connection")
		same(t, len(c.got()), 1)
	}
}

func TestBodies(t *testing.T) {
	for request, want := range map[string]string{
		`{body: {a: null, b: "${ null }", c: "${ empty }", d: "x${ null }", e: "${ false }"}}`: `{"a":null,"e":false}`,
		`{body: [1, 1.50, "1", 2026-01-02, "${ 2, null, 3 }"]}`:                                `[1,1.50,"1","2026-01-02",2,3]`,
		`{body: {a: 1, ...: "${ {a: 2, b: 2} }", b: 3}}`:                                       `{"a":2,"b":3}`,
		`{body: '${ "}" + "${" } and ${ {a: 1}.a }'}`:                                          `"}${ and 1"`,
		`{body: "${ .messageId, empty }"}`:                                                     `"message"`,
		`{headers: {content-type: text/plain}, body: "${ $text }"}`:                            `a&b=c`,
		`{headers: {Content-Type: application/x-www-form-urlencoded}, body: {q: "${$text}"}}`:  `q=a%26b%3Dc`,
	} {
		c := converse(t, someRules+"request: "+request)
		same(t, c.say("a&b=c"), "hi")
		same(t, c.got()[0].body, want)
	}
}

func TestHeadersThatTheMappingNamesAreNeverTheCallers(t *testing.T) {
	var got http.Header
	agent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { got = r.Header }))
	defer agent.Close()
	a, err := mapping.New(mapping.Options{
		URL: agent.URL, Header: http.Header{"Authorization": {"secret"}},
		Source: someRules + `request: {headers: {X-User: "${ $pinned.user }", X-Role: "${ $pinned.role }"}}`,
	})
	if err != nil {
		t.Fatal(err)
	}
	_, err = a.Run(t.Context(), &adapter.Turn{
		ID: "turn", Message: &a2a.Message{}, Pinned: map[string]string{"user": "alice"},
		Header: http.Header{"X-User": {"bob"}, "X-Role": {"admin"}, "X-Locale": {"fr"}},
	}, nil)
	agent.Close()
	same(t, err, nil)
	same(t, []string{got.Get("X-User"), got.Get("X-Role"), got.Get("X-Locale"), got.Get("Authorization"), got.Get("X-Request-Id")}, []string{"alice", "", "fr", "secret", "turn"})
}

func file(content a2a.PartContent, mediaType string) *a2a.Part {
	return &a2a.Part{Content: content, MediaType: mediaType}
}

func TestPartsArePassedOrRefused(t *testing.T) {
	plain := converse(t, sound)
	same(t, summary(plain.run(t.Context(), a2a.ContentParts{data(`{}`)})), "refused: part 0 is data, and this agent takes none")
	same(t, summary(plain.run(t.Context(), a2a.ContentParts{file(a2a.Raw("x"), "image/png")})), "refused: part 0 is a file, and this agent takes none")

	c := converse(t, someRules+"accepts: {data: true, files: image/*}\nrequest: {body: {d: '${ $data }', c: '${ $content }', f: '${ $files }'}}")
	card, _ := c.adapter.Describe(t.Context())
	same(t, card.InputModes, []string{"text/plain", "application/json", "image/*"})
	linked := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the caller's URL was fetched") }))
	defer linked.Close()
	parts := a2a.ContentParts{a2a.NewTextPart("see"), data(`{"id":12345678901234567890}`), file(a2a.Raw("png"), "IMAGE/png; a=b"), file(a2a.URL(linked.URL), "image/gif")}
	same(t, summary(c.run(t.Context(), parts)), "hi")
	same(t, c.field("d"), `[{"id":12345678901234567890}]`)
	same(t, c.field("c"), `"see\n{\"id\":12345678901234567890}"`)
	same(t, c.field("f"), `[{"bytes":"cG5n","media_type":"image/png","name":null,"url":"data:image/png;base64,cG5n"},{"media_type":"image/gif","name":null,"url":"`+linked.URL+`"}]`)

	_, err := c.run(t.Context(), a2a.ContentParts{file(a2a.Raw("x"), "application/pdf")})
	same(t, errors.Is(err, a2a.ErrUnsupportedContentType), true)
	_, err = c.run(t.Context(), a2a.ContentParts{file(a2a.URL("file:///a.png"), "image/png")})
	same(t, errors.Is(err, a2a.ErrInvalidParams), true)
}

func TestASessionIsOpenedOnce(t *testing.T) {
	c := converse(t, `
session:
  path: /sessions
  rules: {remember: {id: "${ .id }"}}
request: {path: "/sessions/${ $memory.id }"}
rules:
  - text: ${ .answer }
  - {status: 404, forget: id}`)
	answer := whole(`{"answer":"ok"}`)

	_, err := c.run(t.Context(), a2a.ContentParts{a2a.NewTextPart("hi")}, whole(`{}`))
	if failure, _ := errors.AsType[*adapter.Error](err); failure == nil || !failure.NotSent {
		t.Errorf("a session with no id gave %v, want a failure that may be retried", err)
	}
	same(t, c.say("hi", whole(`{"id":7}`), reply(500, "", "")), "failed: status")
	same(t, c.lines(), []string{"POST /sessions", "POST /sessions/7"})
	same(t, c.say("hi", answer), "ok")
	same(t, c.lines(), []string{"POST /sessions/7"})

	same(t, c.say("hi", reply(404, "", "")), "failed: status")
	same(t, c.say("hi", whole(`{"id":8}`), answer), "ok")
	same(t, c.lines(), []string{"POST /sessions", "POST /sessions/8"})
}

func TestHistoryIsBounded(t *testing.T) {
	c := converse(t, `
history: {max_messages: 5, max_bytes: 1000}
request: {body: {said: "${ $history | map(.role[:1] + .content[:3]) | join(\" \") }"}}
rules: {text: "${ .text }", question: "${ .ask }"}`)
	c.say("1", whole(`{"text":"one"}`))
	c.say("lost", reply(500, "", ""))
	c.say("2", whole(`{"ask":"two?"}`))
	c.say("3", whole(`{"text":"three"}`))
	same(t, c.field("said"), `"u1 aone u2 atwo"`)
	c.say(strings.Repeat("4", 800), whole(`{"text":"four"}`))
	same(t, c.field("said"), `"u2 atwo u3 athr"`)
	c.say("5", whole(`{"text":"five"}`))
	same(t, c.field("said"), `"u444 afou"`)

	forgetful := converse(t, sound)
	forgetful.say("secret")
	same(t, len(forgetful.memory), 0)
}

func TestReadiness(t *testing.T) {
	c := converse(t, sound)
	same(t, c.adapter.Ready(t.Context()), nil)
	same(t, c.lines(), nil)

	c = converse(t, sound+"health: /up")
	c.replies = []http.HandlerFunc{reply(503, "", "")}
	same(t, c.adapter.Ready(t.Context()) == nil, false)
	same(t, c.adapter.Ready(t.Context()), nil)
	same(t, c.lines(), []string{"GET /up", "GET /up"})
}
