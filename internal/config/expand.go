package config

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"
)

// While the YAML is parsed, two Unicode noncharacters stand in for the braces
// of each ${…}, which would otherwise end a flow mapping such as {calls: ${N}}.
// Variables are read only afterwards, so they cannot change the structure.
const openShield, closeShield = "\ufdd0", "\ufdd1"

var variable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{(([A-Za-z_]\w*)(:-[^{}\n]*)?)\}`)
})

func shieldVariables(text string) string {
	if !strings.Contains(text, "${") {
		return text
	}
	return variable().ReplaceAllString(text, "$$"+openShield+"${1}"+closeShield)
}

func unshield(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(s, openShield, "{"), closeShield, "}")
}

// Expand replaces ${VAR} and ${VAR:-default}, and $${ by a plain ${.
// What a variable holds is not expanded again.
func Expand(s string) (string, error) {
	var out strings.Builder
	for {
		start := strings.Index(s, "${")
		if start < 0 {
			return out.String() + s, nil
		}
		out.WriteString(s[:start])
		if start > 0 && s[start-1] == '$' {
			out.WriteByte('{')
			s = s[start+2:]
			continue
		}
		s = s[start:]
		match := variable().FindStringSubmatch(s)
		if match == nil || !strings.HasPrefix(s, match[0]) {
			return "", errors.New(`write a variable as ${VAR} or ${VAR:-default}, in quotes if the default holds "," or "#"; $${ is a plain ${`)
		}
		name := match[2]
		text, set := os.LookupEnv(name)
		if fallback, ok := strings.CutPrefix(match[3], ":-"); ok && text == "" {
			text = fallback
		} else if !set {
			return "", fmt.Errorf("the variable %s is not set: set it, or give a default as in ${VAR:-default}", name)
		}
		out.WriteString(text)
		s = s[len(match[0]):]
	}
}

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
