package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/store/storetest"
	"github.com/decklog/decklog/internal/testenv"
)

// TestSignInIsSharedByACrowd kills at any moment but the one that no client can
// survive: from the issuer's answer until a second process has the token from the store.
func TestSignInIsSharedByACrowd(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for name, store := range map[string]func(testing.TB) string{
		"sqlite": storetest.SQLite, "postgres": storetest.DirectPostgres,
		"pgbouncer": func(t testing.TB) string { return storetest.PgBouncer(t, storetest.DirectPostgres(t), 4) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			signInCrowd(t, store(t))
		})
	}
}

// crowdMember is a wrapper or a gateway node.
type crowdMember struct {
	call   func() string
	kill   func()
	killed atomic.Bool
}

func signInCrowd(t *testing.T, store string) {
	const wrappers, nodes, leastRotations, leastKills = 20, 2, 4, 12
	site, keyFile := newSignInSite(t, 2), t.TempDir()+"/key"
	signInMust(t, os.WriteFile(keyFile, []byte(strings.Repeat(t.Name(), 2)), 0o600))
	newHome := func(name string) *rig.Home {
		return rig.NewHome(t, fmt.Sprintf("store: %q\nkey_file: %q\nauth: none\nservers: {notes: {url: %q, headers: {X-Process: %q}}}", store, keyFile, site.server+"/mcp", name))
	}
	h := newHome("")
	site.login(h, "decklog login "+site.server+"/mcp")

	var killing sync.Mutex // is held for a kill, and for the issuer's decision
	site.locked(func() {
		site.onRefresh = func(w http.ResponseWriter, r *http.Request, rotate func() []byte) bool {
			time.Sleep(100 * time.Millisecond) // so that processes meet here, and kills find one here
			killing.Lock()
			defer killing.Unlock()
			select {
			case <-r.Context().Done():
			case <-time.After(100 * time.Millisecond): // for the news of a kill
				signInAnswer(w, rotate())
			}
			return true
		}
	})

	var (
		members      [wrappers + nodes]*crowdMember
		calling      sync.WaitGroup
		calls, kills atomic.Int64
		over         atomic.Bool
	)
	start := func(i int) {
		m, name := new(crowdMember), fmt.Sprint(i, "-", kills.Load())
		if i < nodes {
			node := newHome(name).StartServe()
			m.kill, m.call = node.Kill, func() string { return signInPost(node.URL()+"/mcp/notes", "read", nil) }
		} else {
			w := site.wrap(h, name)
			m.kill = func() { w.Kill(); w.Wait() }
			m.call = func() string {
				w.Send("read", "{}")
				answer, _ := w.Next()
				return answer.Text()
			}
		}
		members[i] = m
		calling.Go(func() {
			for last := false; !last; time.Sleep(300 * time.Millisecond) {
				last = over.Load()
				said := m.call()
				if m.killed.Load() {
					return
				}
				if !strings.Contains(said, "done") {
					t.Errorf("%s was told: %s", name, said)
					return
				}
				calls.Add(1)
			}
		})
	}
	defer func() {
		over.Store(true)
		calling.Wait()
		site.locked(func() {
			t.Logf("%d calls, %d rotations, %d kills", calls.Load(), site.rotations, kills.Load())
			if site.reuses > 0 {
				t.Errorf("a refresh token was used again %d times", site.reuses)
			}
		})
	}()
	for i := range members {
		start(i)
	}
	site.locked(func() { site.rotations = 0 })
	order, next := rand.New(rand.NewPCG(1, 2)).Perm(len(members)-nodes), time.Now()
	order = append([]int{-2, order[0], -1}, order[1:]...) // both nodes are among the first
	testenv.Eventually(t, "enough rotations and kills", func() bool {
		var stored, enough bool
		killing.Lock()
		site.locked(func() {
			stored, enough = len(site.users) > 1, site.rotations >= leastRotations && kills.Load() >= leastKills
		})
		if !stored || enough || time.Now().Before(next) {
			killing.Unlock()
			return enough || t.Failed()
		}
		i := order[int(kills.Add(1)-1)%len(order)] + nodes
		members[i].killed.Store(true)
		members[i].kill()
		killing.Unlock()
		next = time.Now().Add(400 * time.Millisecond)
		start(i)
		return false
	})
}
