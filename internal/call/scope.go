package call

import (
	"errors"
	"slices"
	"strings"
)

// Scopes is a set of things that a caller may do. None implies another, and
// the zero value allows nothing.
type Scopes uint8

// The scopes: one for each effect, and three for decklog's own records.
const (
	ScopeRead Scopes = 1 << iota
	ScopeWrite
	ScopeSend
	ScopeDestructive
	ScopeLogs
	ScopeApprove
	ScopeAdmin

	ToolScopes = ScopeRead | ScopeWrite | ScopeSend | ScopeDestructive
	AllScopes  = ScopeAdmin<<1 - 1
)

var scopeNames = []string{string(Read), string(Write), string(Send), string(Destructive), "logs", "approve", "admin"}

// ParseScope returns the scope of that name.
func ParseScope(name string) (Scopes, error) {
	i := slices.Index(scopeNames, name)
	if i < 0 {
		return 0, errors.New("a scope is one of " + strings.Join(scopeNames, ", "))
	}
	return 1 << i, nil
}

// Has reports whether s holds all of the wanted scopes.
func (s Scopes) Has(wanted Scopes) bool { return s&wanted == wanted }

// Names lists the scopes in the set.
func (s Scopes) Names() []string {
	names := []string{}
	for i, name := range scopeNames {
		if s.Has(1 << i) {
			names = append(names, name)
		}
	}
	return names
}

func (s Scopes) String() string { return strings.Join(s.Names(), ",") }
