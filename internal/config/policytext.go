package config

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// A value is shown only if one of these lists names its place, so a key that is added later hides its own.
var (
	policySections = strings.Fields(`rules use tools roles enforce self_protection unknown_tools changed_tools invalid_arguments
		mark_lifetime notify retention max_size`)
	plainKeys = strings.Fields(`auth issuer audience workspace workspace_claim groups_claim name_claim scope_prefix scopes
		read_only propose tools caller_header name server tool over min_calls percentile
		error_rate timeouts latency rate_limited tool_changed approval_pending unstored sink_lag`)
	secretSections = []string{"env", "headers"} // whose keys are the user's own
)

// PolicyText is the file as an auditor may see it, followed by its presets. It
// lacks the comments, and every address, command and credential. mask cleans what is left.
func (c *Config) PolicyText(mask func(string) string) string {
	root := new(file).parse(c.Source)
	if root == nil {
		return "# There are no settings, so the defaults hold.\n"
	}
	text, err := yaml.Marshal(disclosure{mask: mask}.of(root))
	if err != nil {
		return "# The settings could not be written out.\n"
	}
	for _, p := range Presets() {
		if slices.ContainsFunc(c.Rules, func(r Rule) bool { return r.Preset == p.Name }) {
			text = fmt.Appendf(text, "---\n# The preset %s\n%s", p.Name, p.Text)
		}
	}
	return string(text)
}

// disclosure is a place in the file.
type disclosure struct {
	mask func(string) string
	keys []string // from the top
}

func (d disclosure) shown() bool {
	return len(d.keys) > 0 && (slices.Contains(policySections, d.keys[0]) ||
		slices.Contains(plainKeys, d.keys[len(d.keys)-1]) && !slices.ContainsFunc(d.keys, func(k string) bool { return slices.Contains(secretSections, k) }))
}

// of copies a node with its aliases expanded, since each use is judged by its own place.
func (d disclosure) of(n *yaml.Node) *yaml.Node {
	if n.Alias != nil {
		n = n.Alias
	}
	out := &yaml.Node{Kind: n.Kind, Tag: n.Tag}
	switch n.Kind {
	case yaml.MappingNode:
		for pair := range slices.Chunk(n.Content, 2) {
			key, inner := &yaml.Node{Kind: yaml.ScalarNode, Value: d.mask(pair[0].Value)}, d
			if pair[0].Tag != "!!merge" {
				inner.keys = append(slices.Clip(d.keys), pair[0].Value)
			}
			out.Content = append(out.Content, key, inner.of(pair[1]))
		}
	case yaml.SequenceNode:
		for _, item := range n.Content {
			copied := d.of(item)
			if slices.Equal(d.keys, []string{"rules"}) { // entries know a rule with no name by its line
				copied.HeadComment = fmt.Sprintf("line %d", item.Line)
			}
			out.Content = append(out.Content, copied)
		}
	default:
		written := unshield(n.Value)
		out.Value = "[left out]"
		if d.shown() {
			out.Value = d.mask(written)
		}
		if out.Value != written {
			out.Tag = "!!str"
		}
	}
	return out
}
