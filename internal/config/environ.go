package config

import (
	"net/url"
	"os"
	"slices"
	"strings"
)

// ordinary are variables that servers need, and that hold no secret even when a
// URL takes its user or a certificate's folder from them.
const ordinary = "HOME USER LOGNAME USERNAME USERPROFILE APPDATA LOCALAPPDATA HOSTNAME PWD TMPDIR XDG_CONFIG_HOME XDG_RUNTIME_DIR"

// ServerEnviron returns the environment for a server that decklog starts: its
// own, less the variables that hold decklog's credentials.
func (c *Config) ServerEnviron() []string {
	var secrets []string
	if c.MetricsToken != "" {
		secrets = append(secrets, c.MetricsToken)
	}
	if c.OnPostgreSQL() {
		secrets = append(secrets, c.Store)
	}
	for _, s := range c.Servers {
		secrets = append(secrets, s.URL, s.ClientCredentials.Secret)
		for _, values := range s.Headers {
			secrets = append(secrets, values...)
		}
	}
	for _, a := range c.Alerts {
		secrets = append(secrets, a.Webhook, a.Secret)
	}
	for _, s := range c.Sinks {
		secrets = append(secrets, s.OTLP)
		for _, values := range s.Headers {
			secrets = append(secrets, values...)
		}
	}
	var named []string
	if len(secrets) > 0 {
		for _, match := range variable().FindAllSubmatch(c.Source, -1) {
			named = append(named, string(match[2]))
		}
	}
	implied := c.storeVariables()
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		if c.inherited != nil && !slices.Contains(c.inherited, pair) || slices.Contains(implied, strings.ToUpper(name)) { // Windows ignores case
			return true
		}
		value = strings.TrimSpace(value) // as a header's and a secret are
		return value != "" && slices.Contains(named, name) && !slices.Contains(strings.Fields(ordinary), name) &&
			slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(secret, value) })
	})
}

// storeVariables names the variables from which the PostgreSQL driver takes a
// credential that the URL leaves out. Any other is there for a server.
func (c *Config) storeVariables() (names []string) {
	if !c.OnPostgreSQL() {
		return nil
	}
	// url.Parse refuses some lists of hosts that the driver takes.
	_, rest, _ := strings.Cut(c.Store, "://")
	address, query, _ := strings.Cut(rest, "?")
	given, _ := url.ParseQuery(query)
	if user, _, found := strings.Cut(address, "@"); found && !given.Has("password") {
		_, password, _ := strings.Cut(user, ":")
		given.Set("password", password)
	}
	for _, setting := range []string{"password", "passfile", "sslkey", "sslcert", "sslpassword", "service", "servicefile"} {
		if given.Get(setting) == "" && (setting != "passfile" || given.Get("password") == "") {
			names = append(names, "PG"+strings.ToUpper(setting))
		}
	}
	return names
}
