package schema

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// referring are the keywords that hold a reference, and the first draft of each.
var referring = map[string]int{"$ref": 4, "$recursiveRef": 2019, "$dynamicRef": 2020}

// A scope is the resource that a subschema lies in.
type scope struct {
	root    map[string]any
	base    string
	dialect string // its $schema, if any
	draft   int
}

type reference struct {
	node    map[string]any
	keyword string
	scope
}

// references are what a walk has found to refer to, and what refers.
type references struct {
	resources map[string]scope
	claims    map[string]int // how many subschemas answer to a URL, with or without an anchor
	pending   []reference
}

func newReferences() references {
	return references{resources: map[string]scope{}, claims: map[string]int{}}
}

func idKeyword(draft int) string {
	if draft == 4 {
		return "id"
	}
	return "$id"
}

func idOf(node map[string]any, draft int) string {
	if _, refers := node["$ref"]; refers && draft < 2019 {
		return "" // these drafts ignore whatever stands beside $ref
	}
	id, _ := node[idKeyword(draft)].(string)
	return id
}

// locate resolves a reference or an id.
func (s scope) locate(text string) (document, fragment string, ok bool) {
	base, _ := url.Parse(s.base)
	ref, err := url.Parse(text)
	if err != nil || base == nil || strings.Contains(text, `\`) {
		return "", "", false
	}
	if text == "" || text[0] == '#' {
		return s.base, ref.Fragment, true
	}
	whole := base.ResolveReference(ref)
	whole.Fragment = ""
	return whole.String(), ref.Fragment, true
}

// note takes in a subschema's id, anchors and references, and returns the scope
// within it. The library allows each name once, so a repeat loses its name.
func (r *references) note(node map[string]any, s scope) scope {
	id := idOf(node, s.draft)
	base, anchor, ok := s.locate(id)
	if !ok {
		delete(node, idKeyword(s.draft))
		id, base = "", s.base
	}
	if s.root == nil || id != "" && id[0] != '#' {
		if r.claims[base]++; r.claims[base] > 1 {
			base = fmt.Sprintf("%s-repeat-%d", base, r.claims[base])
			node[idKeyword(s.draft)] = base
		}
		isRoot := s.root == nil
		s.root, s.base = node, base
		r.resources[base] = s
		if isRoot {
			r.resources[documentURL] = s
		}
	}
	anchors := map[string]any{idKeyword(s.draft): anchor}
	if s.draft >= 2019 {
		anchors = map[string]any{"$anchor": node["$anchor"]}
	}
	if s.draft >= 2020 && node["$dynamicAnchor"] != node["$anchor"] {
		anchors["$dynamicAnchor"] = node["$dynamicAnchor"]
	}
	for keyword, value := range anchors {
		if name, _ := value.(string); name != "" {
			r.claims[s.base+"#"+name]++
			if r.claims[s.base+"#"+name] > 1 {
				delete(node, keyword)
			}
		}
	}
	for keyword, since := range referring {
		if _, refers := node[keyword]; refers && s.draft >= since {
			r.pending = append(r.pending, reference{node, keyword, s})
		}
	}
	return s
}

// followReferences mends what each reference leads to, which may add more.
func (m *mender) followReferences() {
	for i := 0; i < len(m.pending); i++ {
		if ref := m.pending[i]; !m.follow(ref) {
			ref.node[ref.keyword] = uncheckedURL
		}
	}
}

func (m *mender) follow(ref reference) bool {
	text, isText := ref.node[ref.keyword].(string)
	document, fragment, ok := ref.locate(text)
	s, local := m.resources[document]
	switch {
	case !isText || !ok, m.claims[document] > 1 && !strings.HasPrefix(text, "#"):
		return false
	case !local: // only the drafts' own metaschemas are built in
		return strings.Contains(document, "://json-schema.org/") && m.usable(map[string]any{"$ref": text}, scope{})
	case fragment != "" && fragment[0] != '/':
		return m.claims[s.base+"#"+fragment] == 1
	}
	switch target := lookUp(s.root, jsontext.Pointer(fragment)).(type) {
	case map[string]any:
		m.walk(target, s)
		return true
	case bool:
		return s.draft > 4
	}
	return false
}

// lookUp returns nil if there is nothing at pointer.
func lookUp(value any, pointer jsontext.Pointer) any {
	if !pointer.IsValid() {
		return nil
	}
	for token := range pointer.Tokens() {
		object, _ := value.(map[string]any)
		list, _ := value.([]any)
		value = object[token]
		if i, err := strconv.Atoi(token); err == nil && 0 <= i && i < len(list) {
			value = list[i]
		}
	}
	return value
}
