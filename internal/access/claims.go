package access

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/human"
)

// claims are a token's, whose shapes differ from one issuer to the next.
type claims map[string]any

// get takes a claim's own name, which may hold dots, or a path such as realm_access.roles.
func (c claims) get(name string) any {
	first, rest, _ := strings.Cut(name, ".")
	if inner, ok := c[first].(map[string]any); ok && c[name] == nil {
		return claims(inner).get(rest)
	}
	return c[name]
}

func (c claims) text(name string) string {
	text, _ := c.get(name).(string)
	return text
}

// names reads a claim that is one name, a list of names, or an object keyed by them.
func names(claim any) (all []string) {
	switch claim := claim.(type) {
	case string:
		return []string{claim}
	case map[string]any:
		return slices.Collect(maps.Keys(claim))
	case []any:
		for _, item := range claim {
			all = append(all, names(item)...)
		}
	}
	return all
}

func (c claims) fromEntra() bool { return c["tid"] != nil && c["oid"] != nil }

// identity is the same for a person in every application, which sub is not: Entra ID
// gives each application its own, and Okta's access tokens have the login there.
func (c claims) identity(claim string) string {
	switch {
	case claim != "":
		return c.text(claim)
	case c.fromEntra():
		return c.text("oid")
	case c["uid"] != nil && c["cid"] != nil:
		return cmp.Or(c.text("uid"), c.text("sub"))
	}
	return c.text("sub")
}

// name is only ever shown, since people can often choose theirs.
func (c claims) name(claim string) string {
	candidates := []string{claim}
	if claim == "" {
		candidates = []string{"email", "preferred_username", "upn", "name"}
	}
	for _, candidate := range candidates {
		if name := strings.TrimSpace(human.Printable(c.text(candidate))); storable(name) {
			return name
		}
	}
	return ""
}

func (c claims) groups(claim string) []string {
	if claim != "" {
		return names(c.get(claim))
	}
	groups := append(names(c["groups"]), names(c["cognito:groups"])...)
	if c.fromEntra() {
		return append(groups, names(c["roles"])...)
	}
	return groups
}

// scopeWords is nil for a token with no scope at all.
func (c claims) scopeWords() (words []string) {
	for _, item := range append(names(c["scope"]), names(c["scp"])...) {
		words = append(words, strings.Fields(item)...)
	}
	return words
}

// scopesIn passes over scopes that are not ours. Entra ID issues without the prefix what was asked for with it.
func scopesIn(words []string, prefix string) (scopes call.Scopes) {
	for _, word := range words {
		scope, _ := call.ParseScope(strings.TrimPrefix(word, prefix))
		scopes |= scope
	}
	return scopes
}

// IsSubject reports whether a token could have this subject.
func IsSubject(text string) bool { return storable(text) }

func storable(claim string) bool {
	return claim != "" && len(claim) <= maxClaim && human.Printable(claim) == claim
}

// fill adds the claims that c lacks.
func (c claims) fill(more claims) {
	for name, value := range more {
		if c[name] == nil {
			c[name] = value
		}
	}
}
