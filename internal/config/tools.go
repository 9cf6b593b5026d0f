package config

import (
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/redact"
)

// Tool is one entry under tools. A zero field is one that it does not set.
type Tool struct {
	Pattern      ToolGlob
	Effect       call.Effect
	Keep, Redact []string
	Prose        *redact.Prose
	Bodies       *redact.Bodies
	Sealed       bool // with Bodies: the whole bodies are kept too, encrypted
	Records      []redact.RecordPath
}

func readTools(v value) []Tool {
	var tools []Tool
	for _, e := range v.entries() {
		pattern, err := parseToolGlob(e.key)
		if err != nil {
			v.file.failf(e.line, "tool%s: %v", quoted(e.key), err)
		}
		t := Tool{Pattern: pattern}
		e.value.fields(fields{
			"effect":  func(v value) { t.Effect = v.effect() },
			"keep":    func(v value) { t.Keep = readEach(v.oneOrList(), value.keyName) },
			"redact":  func(v value) { t.Redact = readEach(v.oneOrList(), value.keyName) },
			"prose":   func(v value) { t.Prose = new(redact.Prose(v.choice("errors", "masked", "none"))) },
			"bodies":  t.readBodies,
			"records": func(v value) { t.Records = readRecords(v) },
		})
		tools = append(tools, t)
	}
	return tools
}

func (t *Tool) readBodies(v value) {
	t.Bodies = new(redact.Bodies(v.choice("cleaned", "count", "none", "sealed")))
	if t.Sealed = v.is("sealed"); t.Sealed {
		*t.Bodies = redact.BodiesCleaned
	}
}

func (v value) effect() call.Effect {
	e, err := call.ParseEffect(strings.ToLower(v.text()))
	if err != nil {
		v.invalid(err.Error())
	}
	return e
}

// keyName refuses "a, b", which as one key would silently redact neither.
func (v value) keyName() string {
	name := v.text()
	if strings.Contains(name, ",") {
		v.invalid("write several keys as a list, as in [a, b]")
	}
	return name
}

func readRecords(v value) []redact.RecordPath {
	var paths []redact.RecordPath
	for _, e := range v.entries() {
		if !isName(e.key) {
			v.file.failf(e.line, "a kind of record %s", nameRule)
		}
		for _, item := range e.value.some() {
			// Lists are entered anyway, so items[].id is items.id.
			keys := strings.Split(strings.NewReplacer("[]", "", "[*]", "").Replace(item.text()), ".")
			bad := func(key string) bool { return key == "" || strings.ContainsAny(key, "[]*,") }
			if len(keys) < 2 || keys[0] != "args" && keys[0] != "result" || slices.ContainsFunc(keys, bad) {
				item.invalid("expected a path such as args.id or result.order.id")
			}
			paths = append(paths, redact.RecordPath{Kind: e.key, InResult: keys[0] == "result", Keys: keys[1:]})
		}
	}
	return paths
}
