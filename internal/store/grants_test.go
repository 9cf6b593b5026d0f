package store

import (
	"errors"
	"testing"

	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/store/storetest"
)

func TestGrantIsUpdatedOnlyAtItsRevision(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s, ctx := open(t, location), t.Context()
		at := func(revision string) Grant {
			return Grant{Account: "a", Revision: revision, Sealed: []byte("\x00\xff" + revision)}
		}
		expect := func(revision string, steps ...error) {
			t.Helper()
			got, err := s.Grant(ctx, "a")
			if errors.Join(steps...) != nil || got.Revision != revision || errors.Is(err, ErrNotFound) != (revision == "") || err == nil && string(got.Sealed) != string(at(revision).Sealed) {
				t.Fatalf("got %+v, %v after %v; want revision %q", got, err, steps, revision)
			}
		}
		expect("2", s.PutGrant(ctx, at("1"), "w", "shop", "ada"), s.UpdateGrant(ctx, "1", at("2")))
		expect("new", s.PutGrant(ctx, at("new"), "w", "shop", "ada"), s.UpdateGrant(ctx, "2", at("3")))
		expect("", s.DeleteGrant(ctx, "a", "w", "shop", "ada"), s.UpdateGrant(ctx, "new", at("4")))
		expect("5", s.PutGrant(ctx, at("5"), "w", "shop", "ada"))
		_, err := s.ReplaceKeyFile(ctx, home.Key{}, "ada")
		expect("", err)
	})
}
