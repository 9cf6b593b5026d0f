package config

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// RequiredVariables names the variables that the file reads with no default.
func (c *Config) RequiredVariables() []string {
	var names []string
	var visit func(*yaml.Node)
	visit = func(n *yaml.Node) {
		for _, match := range variable().FindAllStringSubmatch(strings.ReplaceAll(unshield(n.Value), "$${", ""), -1) {
			if name, fallback := match[2], match[3]; fallback == "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		for _, child := range n.Content {
			visit(child)
		}
	}
	if root := new(file).parse(c.Source); root != nil {
		visit(root)
	}
	return names
}
