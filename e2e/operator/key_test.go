//go:build unix

package operator

import (
	"bytes"
	"crypto/rand"
	"database/sql"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/store/storetest"
)

const rekeyHint = "if it is lost for good, run `decklog rekey --home "

func (s site) loseKey() { ok(s, os.Rename(s.Path("key"), s.aside("key"))) }

func (s site) replaceKey() {
	s.loseKey()
	ok(s, os.WriteFile(s.Path("key"), []byte(rand.Text()+rand.Text()), 0o600))
}

// wantNoSignature sees that the commands that need the key refuse, and leave its file alone.
func (s site) wantNoSignature() {
	s.Helper()
	before, _ := os.ReadFile(s.Path("key"))
	for _, command := range []string{"audit checkpoint", "audit pubkey", "alerts secret failing", "ui --listen 127.0.0.1:0", "serve --listen 127.0.0.1:0"} {
		if said := s.fails(strings.Fields(command)...); !strings.Contains(said, rekeyHint) {
			s.Errorf("%s said: %s", command, said)
		}
	}
	s.WithStore()
	s.Home.Run("pause")
	s.Home.Run("resume")
	if after, _ := os.ReadFile(s.Path("key")); !bytes.Equal(before, after) {
		s.Error("a key file was made")
	}
}

const withAlert = "alerts: [{name: failing, error_rate: 50%, webhook: 'http://127.0.0.1:1/'}]\n"

func TestChangesStopWithoutTheStoresKeyFile(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, location string) {
		s := newSite(t, withAlert+"store: '"+location+"'")
		for _, spoil := range []func(){s.loseKey, s.replaceKey} {
			live := s.wrap()
			s.wantChange(live)
			signer := s.Home.Run("audit", "pubkey")
			spoil()
			s.wantOnlyReads(live, rekeyHint)
			s.wantOnlyReads(s.wrap(), rekeyHint)
			s.wantNoSignature()

			ok(t, os.Rename(s.aside("key"), s.Path("key")))
			s.wantRecovered()
			if now := s.Home.Run("audit", "pubkey"); !bytes.Equal(now, signer) {
				t.Errorf("the signer was %s, and is %s", signer, now)
			}
		}

		s.loseKey()
		s.follow(s.fails("audit", "checkpoint"))
		s.wantRecovered()
		s.Home.Run("audit", "checkpoint")
		if !slices.ContainsFunc(s.Trail(), func(e rig.Entry) bool { return e.Kind == "key_file_replaced" }) {
			t.Error("the trail does not note the new key")
		}
	})
}

func TestAStoreThatNotedNoKeyFileStillMissesIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, withAlert)
	w := s.wrap()
	s.wantChange(w)
	w.Close()
	db, err := sql.Open("sqlite", s.Path("decklog.db"))
	ok(t, err)
	_, err = db.Exec(`DROP TABLE key_file; DELETE FROM decklog_migrations WHERE version_id = 8`)
	ok(t, errors.Join(err, db.Close()))

	s.loseKey()
	s.wantOnlyReads(s.wrap(), rekeyHint)
	s.wantNoSignature()
	ok(t, os.Rename(s.aside("key"), s.Path("key")))
	s.wantRecovered()
}

// A secrets manager hands files over as pipes, which can be read only once.
func TestTheKeyFileAndTheConfigurationMayBePipes(t *testing.T) {
	t.Parallel()
	s := newSite(t, "key_file: /dev/stdin")
	serve := s.Command("serve", "--listen", "127.0.0.1:0")
	serve.Stdin = strings.NewReader(rand.Text() + rand.Text())
	gateway := rig.Listen(t, serve)
	gateway.URL()
	gateway.Stop()

	prune := newSite(t, "").Command("prune", "--config", "/dev/stdin")
	prune.Stdin = strings.NewReader("store: '" + s.Path("decklog.db") + "'")
	if out, err := prune.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}
