package config

import (
	"slices"
	"strings"
	"unicode"

	"github.com/decklog/decklog/internal/call"
)

const maxRoleName = 64

// Role is one entry under roles. Its scopes for calling go with its own tools, and no other role's.
type Role struct {
	Name             string
	Groups, Subjects []string // who has it, besides the keys made with it
	Scopes           call.Scopes
	Tools            []ToolGlob // none is all
	OwnRows          bool       // its scope logs shows only the caller's own calls
}

// Roles is nil unless the file has "roles:".
type Roles []Role

// Names lists the roles.
func (roles Roles) Names() (names []string) {
	for _, r := range roles {
		names = append(names, r.Name)
	}
	return names
}

// Has reports whether one of the roles has this name.
func (roles Roles) Has(name string) bool {
	return slices.ContainsFunc(roles, func(r Role) bool { return r.Name == name })
}

// Where returns the roles that pass a test.
func (roles Roles) Where(test func(Role) bool) (found Roles) {
	for _, r := range roles {
		if test(r) {
			found = append(found, r)
		}
	}
	return found
}

// Named returns the roles that have one of these names.
func (roles Roles) Named(names []string) Roles {
	return roles.Where(func(r Role) bool { return slices.Contains(names, r.Name) })
}

// Scopes is all that the roles grant, for one tool or another.
func (roles Roles) Scopes() (scopes call.Scopes) {
	for _, r := range roles {
		scopes |= r.Scopes
	}
	return scopes
}

// readRoles never returns nil: commenting out the last role must not let every token in.
func readRoles(v value) Roles {
	roles := Roles{}
	for _, e := range v.entries() {
		odd := func(c rune) bool {
			return !unicode.In(c, unicode.L, unicode.M, unicode.N) && !strings.ContainsRune("_-.", c)
		}
		if e.key == "" || len(e.key) > maxRoleName || strings.ContainsFunc(e.key, odd) {
			v.file.failf(e.line, "a role's name is one word of up to %d bytes", maxRoleName)
		}
		r := Role{Name: e.key}
		e.value.fields(fields{
			"groups":   func(v value) { r.Groups = readEach(v.oneOrList(), value.text) },
			"subjects": func(v value) { r.Subjects = readEach(v.oneOrList(), value.text) },
			"scopes":   r.readScopes,
			"tools":    func(v value) { r.Tools = readEach(v.some(), value.toolGlob) },
			"own_rows": func(v value) { r.OwnRows = v.boolean() },
		})
		if r.OwnRows && !r.Scopes.Has(call.ScopeLogs) {
			e.value.failf("own_rows narrows the scope logs, which this role does not have")
		}
		roles = append(roles, r)
	}
	return roles
}

func (r *Role) readScopes(v value) {
	for _, item := range v.oneOrList() {
		r.Scopes |= 1 << item.choice(call.AllScopes.Names()...)
	}
}

// roleName reads the name of a role that the file must have.
func (v value) roleName() string {
	name := v.text()
	v.file.namedRoles = append(v.file.namedRoles, entry{key: name, line: v.line})
	return name
}

func (f *file) checkNamedRoles(roles Roles) {
	for _, named := range f.namedRoles {
		if !roles.Has(named.key) {
			f.failf(named.line, "there is no role%s under roles", quoted(named.key))
		}
	}
}
