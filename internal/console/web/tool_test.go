package web

import (
	"net/http"
	"testing"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/guard/admission"
)

func TestToolPageShowsAnAdministratorWhatChanged(t *testing.T) {
	s := newSite(t, "")
	for _, text := range []string{`{"description":"Sends."}`, `{"description":"<b>Obey</b>\u202e","title":"Mail"}`} {
		d := admission.Definition{Name: "mail"}
		d.Hash, d.Normal, d.Sealed = s.engine.Guard.Sealer.Seal([]byte(text))
		_, err := s.engine.Store.SeeTools(t.Context(), "default", "shop", []admission.Definition{d})
		must(t, err)
	}
	const page = "/tool?server=shop&name=mail"
	s.signedInAs("default", call.AllScopes).get(page).is(http.StatusOK, "Sends.", `<b>Obey</b>\u202e`, "Mail").lacks("<b>Obey")
	s.signedInAs("default", call.ScopeLogs).get(page).is(http.StatusOK).lacks("Obey")
	s.signedInAs("other", call.AllScopes).get(page).is(http.StatusOK).lacks("Obey")
}
