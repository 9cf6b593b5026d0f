package config

import (
	"slices"
	"strings"
	"testing"
)

func TestServersDoNotInheritOurCredentials(t *testing.T) {
	t.Setenv("LOG_PASSWORD", "plum"+"-tree")
	t.Setenv("HOME", "/home/me")
	t.Setenv("WAIT", "9s")
	t.Setenv("SHOP_USER", "app")
	cfg, err := Parse("decklog.yaml", []byte("store: postgres://app:${LOG_PASSWORD}@localhost/log?sslrootcert=${HOME}/ca.pem\nrules:\n  - timeout: ${WAIT}\n"))
	if err != nil {
		t.Fatal(err)
	}
	env := cfg.ServerEnviron()
	for pair, want := range map[string]bool{"LOG_PASSWORD=plum" + "-tree": false, "HOME=/home/me": true, "WAIT=9s": true, "SHOP_USER=app": true} {
		if slices.Contains(env, pair) != want {
			t.Errorf("%s is passed on: %v, want %v", pair, !want, want)
		}
	}
}

func TestServersDoNotInheritWhatTheStoreSignsInWith(t *testing.T) {
	all := []string{"PGPASSWORD", "PGPASSFILE", "PGSSLKEY", "PGSSLCERT", "PGSSLPASSWORD", "PGSERVICE", "PGSERVICEFILE", "PGHOST"}
	for _, name := range all {
		t.Setenv(name, "x")
	}
	for store, want := range map[string][]string{
		"log.db":                                      all,
		"postgres://app@db/log":                       {"PGHOST"},
		"postgresql://app:@a:1,b/log":                 {"PGHOST"},
		"postgres://app:" + "plum@a:1,b/log":          {"PGPASSWORD", "PGPASSFILE", "PGHOST"},
		"postgres://app@db/log?password=" + "plum":    {"PGPASSWORD", "PGPASSFILE", "PGHOST"},
		"postgres://db/log?sslkey=k&sslcert=c&user=a": {"PGSSLKEY", "PGSSLCERT", "PGHOST"},
	} {
		env := (&Config{Store: store}).ServerEnviron()
		got := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !slices.Contains(env, name+"=x") })
		if !slices.Equal(got, want) {
			t.Errorf("under %s a server gets %v, want %v", store, got, want)
		}
	}
}

func TestAReloadHandsNoCredentialToServers(t *testing.T) {
	t.Setenv("SHOP_USER", "shop")
	t.Setenv("LOG_PASSWORD", "plum"+"-tree")
	t.Setenv("SCRAPER", strings.Repeat("pear", 10))
	watch(t, "store: postgres://app:${LOG_PASSWORD}@localhost/log\nmetrics_token: ${SCRAPER}\n", func(w watched) {
		for _, text := range []string{edited, firstRule} {
			w.save(text)
			env := strings.Join((<-w.applied).ServerEnviron(), "\n")
			if strings.Contains(env, "LOG_PASSWORD=") || strings.Contains(env, "SCRAPER=") || !strings.Contains(env, "SHOP_USER=") {
				w.Errorf("after a reload to %q, servers get a credential or lose another variable", text)
			}
		}
	})
}

func TestGatewaysServerInheritsNoSecretOfAnotherOrOfSignOn(t *testing.T) {
	all := []string{"FOR_CODE", "FOR_MAIL", "FOR_SIGN_ON", "PATH", "FOR_ALL"}
	for _, name := range all {
		t.Setenv(name, "value of "+name)
	}
	const (
		plain = "servers:\n  plain: {command: [plain]}\n"
		full  = plain + "  code: {command: [code], env: {TOKEN: '${FOR_CODE}', PATH: '${PATH}:/opt'}}\n" +
			"  mail: {command: [mail, '--token=${FOR_MAIL}']}\n" +
			"auth: {oidc: {issuer: 'https://login.example', audience: a, client_id: c, client_secret: '${FOR_SIGN_ON}'}}\n"
	)
	want := map[string][]string{"plain": {"PATH", "FOR_ALL"}, "code": {"FOR_CODE", "PATH", "FOR_ALL"}, "mail": {"FOR_MAIL", "PATH", "FOR_ALL"}}
	watch(t, full, func(w watched) {
		for _, text := range []string{full + firstRule, plain + firstRule} {
			w.save(text)
			cfg := <-w.applied
			for _, s := range cfg.Servers {
				env := cfg.CommandEnviron(s)
				got := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !slices.Contains(env, name+"=value of "+name) })
				if !slices.Equal(got, want[s.Name]) {
					w.Errorf("as one of %d servers, %s gets %v, want %v", len(cfg.Servers), s.Name, got, want[s.Name])
				}
			}
		}
	})
}
