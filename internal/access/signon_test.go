package access

import (
	"strings"
	"testing"

	"github.com/decklog/decklog/internal/config"
)

func TestAPairwiseIssuerIsAlwaysAskedForTheProfile(t *testing.T) {
	m := mode{issuer: &issuer{OIDC: config.OIDC{LoginScopes: []string{"email"}}}}
	for subjects, want := range map[string]string{"pairwise": "openid email profile", "public pairwise": "openid email"} {
		got := m.loginScopes(metadata{Scopes: []string{"profile", "email"}, Subjects: strings.Fields(subjects)})
		if strings.Join(got, " ") != want {
			t.Errorf("an issuer of %s subjects is asked for %q", subjects, got)
		}
	}
}
