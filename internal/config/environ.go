package config

import (
	"os"
	"slices"
	"strings"
)

// ordinary are variables that servers need, and that hold no secret even when a
// URL takes its user or a certificate's folder from them.
const ordinary = "HOME USER LOGNAME USERNAME USERPROFILE APPDATA LOCALAPPDATA HOSTNAME PWD TMPDIR XDG_CONFIG_HOME XDG_RUNTIME_DIR"

// ServerEnviron returns the environment for a server that decklog starts: its
// own, less the variables from which the file takes decklog's credentials.
func (c *Config) ServerEnviron() []string {
	var secrets []string
	if c.MetricsToken != "" {
		secrets = append(secrets, c.MetricsToken)
	}
	if c.OnPostgreSQL() {
		secrets = append(secrets, c.Store)
	}
	for _, s := range c.Servers {
		secrets = append(secrets, s.URL)
		for _, values := range s.Headers {
			secrets = append(secrets, values...)
		}
	}
	for _, a := range c.Alerts {
		secrets = append(secrets, a.Webhook, a.Secret)
	}
	var named []string
	if len(secrets) > 0 {
		for _, match := range variable().FindAllSubmatch(c.Source, -1) {
			named = append(named, string(match[2]))
		}
	}
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		return value != "" && slices.Contains(named, name) && !slices.Contains(strings.Fields(ordinary), name) &&
			slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(secret, value) })
	})
}
