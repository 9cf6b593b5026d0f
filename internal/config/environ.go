package config

import (
	"net/url"
	"os"
	"slices"
	"strings"
)

// ordinary are variables that servers need, and that hold no secret even when a
// URL takes its user or a certificate's folder from them.
const ordinary = "HOME USER LOGNAME USERNAME USERPROFILE APPDATA LOCALAPPDATA HOSTNAME PWD TMPDIR XDG_CONFIG_HOME XDG_RUNTIME_DIR " +
	"PATH LANG TZ HTTP_PROXY HTTPS_PROXY NO_PROXY SSL_CERT_FILE NODE_EXTRA_CA_CERTS"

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
	if c.Auth.OIDC != nil {
		secrets = append(secrets, c.Auth.OIDC.ClientSecret)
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
	hidden, implied := c.variablesIn(secrets), c.storeVariables()
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return c.inherited != nil && !slices.Contains(c.inherited, pair) || slices.Contains(hidden, name) ||
			slices.Contains(implied, strings.ToUpper(name)) // Windows ignores case
	})
}

// CommandEnviron returns the environment for one of the gateway's servers, which
// lacks the variables that the file hands only to others.
func (c *Config) CommandEnviron(s Server) []string {
	handed, own := c.handedOut(), c.variablesIn(slices.Concat(s.Command, s.Env))
	return slices.DeleteFunc(c.ServerEnviron(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(handed, name) && !slices.Contains(own, name)
	})
}

// handedOut names the variables that are in a server's command or env, or were before a reload.
func (c *Config) handedOut() []string {
	var texts []string
	for _, s := range c.Servers {
		texts = slices.Concat(texts, s.Command, s.Env)
	}
	return slices.Compact(slices.Sorted(slices.Values(append(c.variablesIn(texts), c.onceHandedOut...))))
}

// variablesIn names the file's variables whose value is in one of the texts, but for the ordinary ones.
func (c *Config) variablesIn(texts []string) (names []string) {
	if len(texts) == 0 {
		return nil
	}
	for _, match := range variable().FindAllSubmatch(c.Source, -1) {
		name := string(match[2])
		value := strings.TrimSpace(os.Getenv(name)) // as a header's and a secret are
		if value != "" && !slices.Contains(strings.Fields(ordinary), strings.ToUpper(name)) &&
			slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, value) }) {
			names = append(names, name)
		}
	}
	return names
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
