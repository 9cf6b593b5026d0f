package schema

import (
	"bytes"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unsafe"
)

const (
	// uncheckedKeyword marks a subschema from which something has been taken.
	uncheckedKeyword = "decklog:unchecked"
	// uncheckedURL is where a reference leads that cannot be followed.
	uncheckedURL = "decklog://tool/unchecked"

	probeSteps = 50
)

func uncheckedSchema() map[string]any { return map[string]any{uncheckedKeyword: true} }

type holding int

const (
	holdsOne holding = iota + 1
	holdsList
	holdsMap
)

// applicators are the keywords that hold subschemas, and the first draft of each.
var applicators = map[string]struct {
	holds holding
	since int
}{
	"not": {holdsOne, 4}, "items": {holdsOne, 4}, "additionalItems": {holdsOne, 4}, "additionalProperties": {holdsOne, 4},
	"allOf": {holdsList, 4}, "anyOf": {holdsList, 4}, "oneOf": {holdsList, 4},
	"properties": {holdsMap, 4}, "patternProperties": {holdsMap, 4}, "definitions": {holdsMap, 4}, "dependencies": {holdsMap, 4},
	"contains": {holdsOne, 6}, "propertyNames": {holdsOne, 6},
	"if": {holdsOne, 7}, "then": {holdsOne, 7}, "else": {holdsOne, 7},
	"unevaluatedItems": {holdsOne, 2019}, "unevaluatedProperties": {holdsOne, 2019}, "contentSchema": {holdsOne, 2019},
	"$defs": {holdsMap, 2019}, "dependentSchemas": {holdsMap, 2019},
	"prefixItems": {holdsList, 2020},
}

// dependents would refuse too much once the keyword that they go by is gone.
var dependents = map[string]string{
	"properties": "additionalProperties", "patternProperties": "additionalProperties", "prefixItems": "items", "minContains": "contains",
}

// annotations refuse no value, so the loss of one leaves nothing unchecked.
const annotations = "$id id $anchor $comment $defs definitions title description examples format deprecated readOnly writeOnly"

// A mender takes out of a document what the library would refuse it for.
type mender struct {
	budget budget
	seen   map[unsafe.Pointer]bool // subschemas, by identity
	references
}

var errInvalidPart = errors.New("a part of it is not valid JSON Schema")

// mayHideFaults reports whether a schema has parts that the library compiles
// without holding them to a metaschema, and so may misread.
func mayHideFaults(raw []byte) bool {
	return slices.ContainsFunc([]string{`"definitions"`, `"dependencies"`, "2019-09"}, func(word string) bool { return bytes.Contains(raw, []byte(word)) })
}

// mend edits document in place.
func mend(document any) error {
	m := &mender{seen: map[unsafe.Pointer]bool{}, references: newReferences()}
	m.budget.reset(compileTime)
	return contain(func() error {
		if root, ok := document.(map[string]any); ok {
			m.walk(root, scope{base: documentURL, draft: 2020})
			m.followReferences()
		}
		return nil
	})
}

// compiles gives the library's verdict on some keywords, and the draft that it read them in.
func (m *mender) compiles(keywords map[string]any, s scope) (draft int, ok bool) {
	m.budget.spend(probeSteps + len(keywords))
	probe := maps.Clone(keywords)
	if s.dialect != "" {
		probe["$schema"] = s.dialect
	}
	root, subschemas, err := compileDocument(probe, &m.budget)
	if err != nil || slices.ContainsFunc(subschemas, func(sub subschema) bool { return correct(sub) != nil }) {
		return 0, false
	}
	return root.DraftVersion, true
}

func (m *mender) usable(keywords map[string]any, s scope) bool {
	_, ok := m.compiles(keywords, s)
	return ok && keywords["const"] != unreadable{}
}

func (m *mender) walk(node map[string]any, s scope) {
	identity := reflect.ValueOf(node).UnsafePointer()
	if m.seen[identity] {
		return
	}
	m.seen[identity] = true
	s = m.readDialect(node, s)
	m.dropInvalid(node, s)
	s = m.note(node, s)
	for _, keyword := range slices.Sorted(maps.Keys(node)) {
		if a := applicators[keyword]; a.holds != 0 && s.draft >= a.since {
			m.descend(node, keyword, a.holds, s)
		}
	}
}

// readDialect reads a subschema whose $schema is not known in the draft around it.
func (m *mender) readDialect(node map[string]any, s scope) scope {
	if _, named := node["$schema"]; !named {
		return s
	}
	dialect, _ := node["$schema"].(string)
	draft, ok := m.compiles(map[string]any{"title": ""}, scope{dialect: dialect})
	switch {
	case !ok || dialect == "":
		delete(node, "$schema")
		if s.dialect == "" {
			respell(node)
		}
	case s.root == nil || idOf(node, draft) != "": // elsewhere the library ignores it
		s.dialect, s.draft = dialect, draft
	}
	return s
}

// dropInvalid deals with the keywords that hold neither subschemas nor references.
func (m *mender) dropInvalid(node map[string]any, s scope) {
	plain := maps.Clone(node)
	maps.DeleteFunc(plain, func(keyword string, _ any) bool {
		return applicators[keyword].holds != 0 || referring[keyword] != 0 || keyword == "$schema"
	})
	if len(plain) == 0 || m.usable(plain, s) {
		return
	}
	kept := map[string]any{}
	// Backwards, since draft-04's exclusiveMinimum needs its minimum.
	for _, keyword := range slices.Backward(slices.Sorted(maps.Keys(plain))) {
		kept[keyword] = plain[keyword]
		if !m.usable(kept, s) {
			delete(kept, keyword)
			drop(node, keyword)
		}
	}
}

func drop(node map[string]any, keyword string) {
	delete(node, keyword)
	leaveUnchecked(node, keyword)
}

func leaveUnchecked(node map[string]any, keyword string) {
	if dependent, ok := dependents[keyword]; ok {
		delete(node, dependent)
	}
	if !slices.Contains(strings.Fields(annotations), keyword) {
		node[uncheckedKeyword] = true
	}
}

func (m *mender) descend(node map[string]any, keyword string, holds holding, s scope) {
	value, present := node[keyword]
	list, _ := value.([]any)
	members, isMap := value.(map[string]any)
	switch {
	case !present: // it went with another
	case len(list) > 0 && (holds == holdsList || keyword == "items" && s.draft < 2020):
		for i, item := range list {
			list[i] = m.subschema(item, keyword, s)
		}
	case holds == holdsOne:
		node[keyword] = m.subschema(value, keyword, s)
	case holds == holdsMap && isMap:
		for _, name := range slices.Sorted(maps.Keys(members)) {
			_, isList := members[name].([]any)
			switch {
			case keyword == "patternProperties" && !m.usable(map[string]any{"pattern": name}, s):
				delete(members, name)
				leaveUnchecked(node, keyword)
			case keyword == "dependencies" && isList && m.usable(map[string]any{"required": members[name]}, s):
			default:
				members[name] = m.subschema(members[name], keyword, s)
			}
		}
	default:
		drop(node, keyword)
	}
}

// subschema returns value, mended, or what stands in for it if it is no schema.
func (m *mender) subschema(value any, keyword string, s scope) any {
	switch v := value.(type) {
	case map[string]any:
		m.walk(v, s)
		return v
	case bool:
		if s.draft > 4 || strings.HasPrefix(keyword, "additional") {
			return v
		}
	}
	return uncheckedSchema()
}
