package config

import (
	"slices"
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
