package config

import (
	"embed"
	"fmt"
	"slices"
	"strings"
)

// A preset is a file of rules whose first line says what they are for. Its
// rules have names, which start with the preset's.
//
//go:embed presets/*.yaml
var presetFiles embed.FS

// Preset is a set of rules that comes with decklog.
type Preset struct {
	Name, Summary string
	Text          string // a configuration with its rules
}

// Presets lists the presets by name.
func Presets() (all []Preset) {
	entries, _ := presetFiles.ReadDir("presets") // they are in the program
	for _, entry := range entries {
		text, _ := presetFiles.ReadFile("presets/" + entry.Name())
		first, _, _ := strings.Cut(string(text), "\n")
		all = append(all, Preset{strings.TrimSuffix(entry.Name(), ".yaml"), strings.Trim(first, "# \r"), string(text)})
	}
	return all
}

// FindPreset returns the preset of a name, or an error that lists them.
func FindPreset(name string) (Preset, error) {
	var names []string
	for _, p := range Presets() {
		if strings.EqualFold(p.Name, name) {
			return p, nil
		}
		names = append(names, p.Name)
	}
	return Preset{}, fmt.Errorf("there is no preset%s; the presets are %s", quoted(name), strings.Join(names, ", "))
}

// readUse returns the rules of the presets under use.
func readUse(v value) (rules []Rule) {
	if isNull(v.node) {
		return nil
	}
	for _, item := range v.oneOrList() {
		added := readPreset(item)
		if len(added) > 0 && slices.ContainsFunc(rules, func(r Rule) bool { return r.Preset == added[0].Preset }) {
			item.failf("%s is under use twice", added[0].Preset)
		}
		rules = append(rules, added...)
	}
	return rules
}

func readPreset(v value) []Rule {
	var (
		name     = v
		enforce  *bool
		approval *Approval
		servers  []Glob
	)
	if v.isMapping() {
		v.fields(fields{
			"preset":   func(v value) { name = v },
			"server":   func(v value) { servers = readEach(v.some(), value.glob) },
			"enforce":  func(v value) { enforce = new(v.boolean()) },
			"approval": func(v value) { approval = readApproval(v) },
		}, "preset")
	}
	preset, err := FindPreset(name.text())
	if err != nil {
		name.failf("%v", err)
		return nil
	}
	c, err := Parse(preset.Name, []byte(preset.Text))
	if err != nil {
		v.failf("%v", err)
		return nil
	}
	for i := range c.Rules {
		r := &c.Rules[i]
		r.Line, r.Preset, r.Servers, r.Enforce = v.line, preset.Name, servers, enforce
		if approval != nil && (r.Deny != "" || r.Approval != nil) {
			r.Deny, r.Approval = "", approval
		}
	}
	return c.Rules
}
