package api

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/config"
)

type described struct {
	Paths map[string]map[string]struct {
		OperationID string
		Security    []struct{ Bearer []string }
		Parameters  []struct {
			Ref string `json:"$ref"`
		}
		Responses map[string]struct{ Content map[string]any }
	}
	Components struct {
		Parameters map[string]struct{ Name string }
	}
}

func TestTheDocumentIsTrueToTheRoutes(t *testing.T) {
	s := newSite(t, "", config.Auth{})
	served := s.send("", "GET /openapi.json", "").Body.Bytes()
	var doc described
	accesstest.Must(0, json.Unmarshal(served, &doc))(t)
	if len(doc.Paths) != len(routes()) {
		t.Errorf("%d paths for %d routes", len(doc.Paths), len(routes()))
	}
	schemas := jsonschema.NewCompiler()
	accesstest.Must(0, schemas.AddResource("urn:api", closed(accesstest.Must(jsonschema.UnmarshalJSON(bytes.NewReader(served)))(t))))(t)
	conforms := func(pointer string, body *bytes.Buffer) {
		schema := accesstest.Must(schemas.Compile("urn:api#" + pointer + "/content/application~1json/schema"))(t)
		if err := schema.Validate(accesstest.Must(jsonschema.UnmarshalJSON(body))(t)); err != nil {
			t.Errorf("%s: %v", pointer, err)
		}
	}

	for _, rt := range routes() {
		method := strings.ToLower(rt.method)
		op := doc.Paths[rt.path][method]
		if len(doc.Paths[rt.path]) != 1 || op.OperationID != rt.name || !slices.Equal(op.Security[0].Bearer, rt.scope.Names()) {
			t.Fatalf("%s is described as %+v", rt.path, doc.Paths[rt.path])
		}
		var params []string
		for _, p := range op.Parameters {
			params = append(params, doc.Components.Parameters[strings.TrimPrefix(p.Ref, "#/components/parameters/")].Name)
		}
		want := slices.Concat(rt.params, []string{"workspace"})
		if strings.Contains(rt.path, "{id}") {
			want = slices.Insert(want, 0, "id")
		}
		if !slices.Equal(params, want) {
			t.Errorf("%s takes %v, and is described with %v", rt.path, want, params)
		}

		line := s.line(rt)
		conforms("/components/responses/Problem", s.send(s.key, line+"?unknown=1", "").Body)
		w := s.send(s.key, line, "")
		mediaType, _, _ := strings.Cut(w.Header().Get("Content-Type"), ";")
		if w.Code != http.StatusOK || op.Responses["200"].Content[mediaType] == nil {
			t.Errorf("%s: got %d as %s", line, w.Code, mediaType)
		} else if mediaType == jsonType {
			conforms("/paths/"+strings.ReplaceAll(rt.path, "/", "~1")+"/"+method+"/responses/200", w.Body)
		}
	}
}

// closed makes an answer's schema refuse the members that it does not describe.
// The published one stays open, so that adding a member breaks no client.
func closed(node any) any {
	if object, ok := node.(map[string]any); ok {
		for name, child := range object {
			if schema, ok := closed(child).(map[string]any); ok && (name == "schema" || name == "items" || name == "additionalProperties") {
				schema["unevaluatedProperties"] = false
			}
		}
	}
	return node
}
