//go:build unix

package home

import (
	"path/filepath"
	"testing"
)

func TestHintsNameOnlyWhatAPlainShellWouldMiss(t *testing.T) {
	t.Setenv("HOME", "/home/kim")
	t.Setenv("DECKLOG_HOME", "")
	t.Setenv("XDG_STATE_HOME", "")
	usual, err := Find("")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("XDG_STATE_HOME", "/state")
	for _, c := range []struct {
		home         Home
		config, want string
	}{
		{usual, usual.Config(), "decklog resume"},
		{usual, "/etc/my rules.yaml", "decklog resume --config '/etc/my rules.yaml'"},
		{Home{filepath.Join("/state", folder)}, "", "decklog resume --home /state/decklog"},
	} {
		if got := c.home.Hints(c.config).Command("default", "resume"); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
