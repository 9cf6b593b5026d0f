// Package access finds out who is calling over HTTP: the holder of an API key,
// or the subject of an OAuth token.
package access

import (
	"cmp"
	"context"
	"slices"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/guard"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/store"
)

// Principal is a caller who has signed in. The zero value sees and may do nothing.
type Principal struct {
	KeyID     string // a key's id or a token's subject; empty under "auth: none"
	Name      string // a key's or a person's, to show
	Workspace string
	Scopes    call.Scopes
	Roles     config.Roles
	OAuth     bool

	byRoles    bool // it has only what Roles grant
	everywhere bool
	life       context.Context // ends when the key is revoked; nil for other callers
	key        *store.Key      // nil for other callers
	token      *token          // nil without OAuth
}

// anyone is every caller under "auth: none".
func anyone() Principal {
	return Principal{Workspace: call.DefaultWorkspace, Scopes: call.AllScopes, everywhere: true}
}

// Anonymous reports whether the principal is anyone.
func (p Principal) Anonymous() bool { return p.everywhere }

// Caller is the principal as the guard knows it.
func (p Principal) Caller() guard.Caller {
	c := guard.Caller{KeyID: p.KeyID, Workspace: p.Workspace, Scopes: p.Scopes, Roles: p.Roles}
	switch {
	case p.key != nil:
		c.KeyName, c.FormerNames = p.Name, p.key.FormerNames
	case p.token != nil && p.token.Sub != p.KeyID:
		c.FormerNames = []string{p.token.Sub}
	}
	return c
}

// BoundTo returns the only servers and profiles that the principal may use, or nil.
func (p Principal) BoundTo() []string {
	if p.key == nil || !p.key.Bound() {
		return nil
	}
	return p.key.Only
}

// MayUse reports whether BoundTo allows a profile of a server, or with "" the whole of
// it. A server includes its profiles, which are narrower.
func (p Principal) MayUse(server, profile string) bool {
	only := p.BoundTo()
	return only == nil || slices.Contains(only, server) || slices.Contains(only, server+"/"+profile)
}

// Share is the principal as the limits that callers share know it.
func (p Principal) Share() fair.Caller { return fair.Caller{Workspace: p.Workspace, ID: p.KeyID} }

// Sees reports whether a workspace exists for this principal.
func (p Principal) Sees(workspace string) bool {
	return p.everywhere && storable(workspace) || p.Workspace != "" && p.Workspace == workspace
}

// Decision is this principal's answer to an approval, for approval.Check to judge.
func (p Principal) Decision(approve bool, reason string, shown audit.Digest) approval.Decision {
	d := approval.Decision{
		Approve: approve, By: cmp.Or(p.KeyID, "anonymous"), ByKey: p.KeyID != "", Name: p.Caller().KeyName, Roles: p.Roles.Names(),
		Reason: reason, Digest: shown,
	}
	if p.OAuth {
		d.Person = p.Name
	}
	return d
}

type principalKey struct{}

// with returns a context that carries p.
func with(ctx context.Context, p Principal) context.Context {
	return context.WithValue(ctx, principalKey{}, p)
}

// From returns the principal that Require put in the context.
func From(ctx context.Context) Principal {
	p, _ := ctx.Value(principalKey{}).(Principal)
	return p
}
