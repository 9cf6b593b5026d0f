package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"
)

func compiledSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	doc, err := jsonschema.UnmarshalJSON(strings.NewReader(JSONSchema))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("urn:decklog", doc); err != nil {
		t.Fatal(err)
	}
	return compiler.MustCompile("urn:decklog")
}

// A spot is a place in the file. Its template has %s where the value goes.
type spot struct {
	template string
	schema   *jsonschema.Schema
}

// forms are the schemas that a value here may fit.
func forms(s *jsonschema.Schema) []*jsonschema.Schema {
	all := []*jsonschema.Schema{s}
	for _, other := range append([]*jsonschema.Schema{s.Ref}, s.AnyOf...) {
		if other != nil {
			all = append(all, forms(other)...)
		}
	}
	return all
}

// spots gives s and every place under it.
func (s spot) spots() []spot {
	all := []spot{s}
	add := func(template string, schema *jsonschema.Schema) {
		all = append(all, spot{fmt.Sprintf(s.template, template), schema}.spots()...)
	}
	for _, form := range forms(s.schema) {
		for key, schema := range form.Properties {
			add("{"+key+": %s}", schema)
		}
		if schema, ok := form.AdditionalProperties.(*jsonschema.Schema); ok {
			add("{any: %s}", schema)
		}
		if schema, ok := form.Items.(*jsonschema.Schema); ok {
			add("[%s]", schema)
		}
	}
	return all
}

// fault is the first thing that the reader holds against a value here.
func (s spot) fault(value string) string {
	if _, err := Parse("f", fmt.Appendf(nil, s.template, value)); err != nil {
		return err.Error()
	}
	return ""
}

// The reader lists what it knows when it meets what it does not, so it is its own witness.
func TestSchemaHasTheReadersKeysAndWords(t *testing.T) {
	keyList := regexp.MustCompile(`the keys here are (.*)\)$`)
	wordList := regexp.MustCompile(`"qqqqqqqqqqqq": expected ((\w+, )*\w+ or \w+)$`)
	for _, s := range (spot{"%s", compiledSchema(t)}).spots() {
		var keys, words []string
		isList := false
		for _, form := range forms(s.schema) {
			keys = slices.AppendSeq(keys, maps.Keys(form.Properties))
			isList = isList || form.Items != nil
			if form.Enum != nil {
				for _, word := range form.Enum.Values {
					words = append(words, fmt.Sprint(word))
				}
			}
			if form.Types != nil && form.Types.String() == "[boolean]" {
				words = append(words, "true", "false")
			}
		}
		slices.Sort(keys)
		known := ""
		if match := keyList.FindStringSubmatch(s.fault("{qqqqqqqqqqqq: 1}")); match != nil {
			known = match[1]
		}
		if described := strings.Join(keys, ", "); described != known {
			t.Errorf("at %s the reader knows the keys\n%s\nand decklog.schema.json has\n%s", s.template, known, described)
		}
		if !isList && keyList.MatchString(s.fault("[{qqqqqqqqqqqq: 1}]")) {
			t.Errorf("at %s the reader takes a list, and decklog.schema.json does not", s.template)
		}
		if match := wordList.FindStringSubmatch(s.fault("qqqqqqqqqqqq")); match != nil {
			if known := strings.Split(strings.Replace(match[1], " or ", ", ", 1), ", "); !slices.Equal(known, words) {
				t.Errorf("at %s the reader knows the words %v, and decklog.schema.json has %v", s.template, known, words)
			}
		}
	}
}

func TestSchemaTakesAVariableForEverySingleValue(t *testing.T) {
	t.Setenv("V", "1")
	for _, s := range (spot{"%s", compiledSchema(t)}).spots() {
		fault := s.fault(`"${V}"`)
		single := !strings.Contains(fault, "pairs, found a single value") && !strings.Contains(fault, "expected a list")
		if takes := s.schema.Validate("${V}") == nil; takes != single {
			t.Errorf("at %s the schema takes a variable: %v; the reader says %q", s.template, takes, fault)
		}
	}
}

func TestSchemaDescribesEveryKey(t *testing.T) {
	var doc any
	if err := json.Unmarshal([]byte(JSONSchema), &doc); err != nil {
		t.Fatal(err)
	}
	// Read from the text, since draft 7 has validators drop what stands beside a $ref.
	description := func(s *jsonschema.Schema) bool {
		at := doc
		_, pointer, _ := strings.Cut(s.Location, "#/")
		for key := range strings.SplitSeq(pointer, "/") {
			if list, ok := at.([]any); ok {
				i, _ := strconv.Atoi(key)
				at = list[i]
			} else {
				at = at.(map[string]any)[key]
			}
		}
		return at.(map[string]any)["description"] != nil
	}
	for _, s := range (spot{"%s", compiledSchema(t)}).spots() {
		for _, form := range forms(s.schema) {
			for key, schema := range form.Properties {
				if !slices.ContainsFunc(forms(schema), description) {
					t.Errorf("%s at %s has no description", key, s.template)
				}
			}
		}
	}
}

func schemaFault(t *testing.T, schema *jsonschema.Schema, text string) error {
	t.Helper()
	var doc any
	// An editor's YAML needs quotes around a variable inside {…}; the reader does not.
	if err := yaml.Unmarshal([]byte(shieldVariables(text)), &doc); err != nil {
		t.Fatal(err)
	}
	data, err := json.Marshal(doc)
	if err != nil {
		t.Fatal(err)
	}
	if doc, err = jsonschema.UnmarshalJSON(strings.NewReader(unshield(string(data)))); err != nil {
		t.Fatal(err)
	}
	return schema.Validate(doc)
}

func TestSchemaAcceptsTheExamples(t *testing.T) {
	schema, examples := compiledSchema(t), map[string]string{}
	pages, _ := filepath.Glob("../../docs/*.md")
	reference, _ := filepath.Glob("../../docs/reference/*.md")
	block := regexp.MustCompile("(?s)```yaml\r?\n(.*?)```")
	for _, path := range slices.Concat(pages, reference, []string{"testdata/decklog.yaml", "../../examples/shop/decklog.yaml"}) {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if filepath.Ext(path) == ".yaml" {
			examples[path] = string(data)
		}
		for i, match := range block.FindAllSubmatch(data, -1) {
			examples[fmt.Sprint(path, ", example ", i+1)] = string(match[1])
		}
	}
	if len(examples) < 5 {
		t.Fatalf("found only %d examples", len(examples))
	}
	for name, text := range examples {
		if err := schemaFault(t, schema, text); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestSchemaRefusesWhatTheReaderRefuses(t *testing.T) {
	schema := compiledSchema(t)
	for _, text := range []string{
		"timout: 1s", "rules: [{timout: 1s}]", "rules: [{timeout: 5}]", "rules: {timeout: 5s}", "rules: [{limit: {per: key}}]",
		"rules: [{limit: {calls: 0}}]", "tools: {a: {effect: delete}}", "enforce: maybe", "servers: {a b: {command: [x]}}",
		"servers: {a: {url: a.example}}", "alerts: [{name: a, error_rate: 20, webhook: 'https://a.example'}]", "auth: {oidc: {}}",
	} {
		if _, err := Parse("f", []byte(text)); err == nil || schemaFault(t, schema, text) == nil {
			t.Errorf("%s: the reader says %v, and the schema %v", text, err, schemaFault(t, schema, text))
		}
	}
}
