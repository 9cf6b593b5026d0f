package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/store/storetest"
	"github.com/decklog/decklog/internal/testenv"
)

func TestSettingsAreTakenFromTheStartupParameters(t *testing.T) {
	params := map[string]string{
		"application_name": "ours", "search_path": "b",
		"options": `-c search_path=a,\ x -cwork_mem=8MB endpoint=e1 --lock-timeout=3s`,
	}
	want := settings{{"search_path", "a, x"}, {"work_mem", "8MB"}, {"lock_timeout", "3s"}, {"search_path", "b"}}
	if got := takeSettings(params); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if !maps.Equal(params, map[string]string{"application_name": "ours", "options": "endpoint=e1"}) {
		t.Errorf("%q are left", params)
	}
}

// With one session for all, whatever a process leaves on it meets the others,
// and whoever needs two at once waits for ever.
func TestStoresInSchemasShareOneSessionOfPgBouncer(t *testing.T) {
	t.Parallel()
	direct := storetest.DirectPostgres(t)
	pooled := storetest.PgBouncer(t, direct, 1)
	admin := open(t, direct).db.(*postgresDB).pool
	if _, err := admin.Exec(`CREATE SCHEMA a; CREATE SCHEMA "b'"`); err != nil {
		t.Fatal(err)
	}
	suffixes := []string{"", "&search_path=a", "&options=-c%20search_path%3D%22b'%22%20-c%20statement_timeout%3D50s"}
	const racers = 3
	var starting sync.WaitGroup
	for _, suffix := range slices.Repeat(suffixes, racers) {
		s := open(t, pooled+suffix)
		starting.Go(func() {
			if err := storetest.Append(t.Context(), s, "w", changeEvents(1)...); err != nil {
				t.Error(err)
			}
		})
	}
	starting.Wait()

	for i, suffix := range suffixes {
		n := newNode(t, pooled+suffix)
		insert(t, n.Store, rowAt(epoch))
		if held, err := n.TakeLease(t.Context(), "chore", suffix, time.Hour); !held || err != nil {
			t.Errorf("the lease: %v, %v", held, err)
		}
		if !n.admit(spendRequest(n.approved(proposal(`1`)).ID, keyLimit("l", 1, time.Hour))).OK() {
			t.Error("an approved change was refused")
		}
		n.check(n.desk.Sweep(t.Context())) // which vacuums
		timeout, err := readOne[string](t.Context(), n.Store, `SELECT current_setting('statement_timeout')`)
		if want := []string{"0", "0", "50s"}[i]; timeout != want || err != nil {
			t.Errorf("%q: statement_timeout is %q, %v; want %q", suffix, timeout, err, want)
		}
		for _, s := range []*Store{n.Store, open(t, direct+suffix)} {
			wantWholeChain(t, s, "w", 2*racers+3)
			if rows := len(storedIDs(t, s)); rows != 1 {
				t.Errorf("%q: %d rows", suffix, rows)
			}
		}
	}
	left := queryNumber(t, open(t, pooled), `SELECT (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())
		+ (SELECT count(*) FROM pg_prepared_statements) + (SELECT count(*) FROM pg_settings WHERE name = 'search_path' AND source = 'session')`)
	if left != 0 {
		t.Errorf("%d locks, statements or settings are left on the session", left)
	}
}

func TestDirectConnectionKeepsItsStatementsPrepared(t *testing.T) {
	err := open(t, storetest.DirectPostgres(t)).write(t.Context(), unsynced, func(t *tx) error {
		return t.QueryRowContext(context.Background(), `SELECT 1 FROM pg_prepared_statements LIMIT $1`, 1).Scan(new(int))
	})
	if err != nil {
		t.Error(err)
	}
}

func TestNameThatMovesIsFollowed(t *testing.T) {
	t.Parallel()
	primary, standby := storetest.Replicated(t)
	s := open(t, primary.URL("localhost"))
	var addresses atomic.Pointer[[]string]
	s.db.(*postgresDB).config.LookupFunc = func(context.Context, string) ([]string, error) { return *addresses.Load(), nil }
	change := func() error { return storetest.Append(t.Context(), s, "w", changeEvents(1)...) }

	addresses.Store(&[]string{standby.Address(), primary.Address()})
	if err := change(); err != nil {
		t.Fatal(err)
	}
	replica := open(t, standby.URL(standby.Address()))
	testenv.Eventually(t, "the standby has the change, and can be read", func() bool {
		head, _ := replica.ChainHead(t.Context(), "w")
		return head.Size == 2
	})

	addresses.Store(&[]string{primary.Address()})
	primary.Crash()
	primary.Demote()
	standby.Promote()
	if err := change(); !errors.Is(err, errReadOnly) || !errors.Is(err, admission.ErrUnreached) {
		t.Fatalf("on the demoted node: %v", err)
	}
	addresses.Store(&[]string{standby.Address()})
	if err := change(); err != nil {
		t.Fatal(err)
	}
	wantWholeChain(t, replica, "w", 4)
}

func TestHostThatHangsIsPassedOver(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the tests find PostgreSQL's processes in /proc")
	}
	t.Parallel()
	primary, standby := storetest.Replicated(t)
	primary.Freeze()
	standby.Promote()
	s := open(t, primary.URL(primary.Address(), standby.Address())+"&connect_timeout=600")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := storetest.Append(ctx, s, "w", changeEvents(1)...); err != nil {
		t.Error(err)
	}
}

func TestFullServerIsWaitedFor(t *testing.T) {
	t.Parallel()
	location := storetest.DirectPostgres(t)
	role, password := "r"+strings.ToLower(rand.Text()), rand.Text()
	_, err := open(t, location).db.(*postgresDB).pool.Exec(
		fmt.Sprintf(`CREATE ROLE %s LOGIN CONNECTION LIMIT 1 PASSWORD '%s'; CREATE SCHEMA AUTHORIZATION %[1]s`, role, password))
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(location, "@")
	for range 2 { // the first keeps the one connection for a moment
		insert(t, open(t, "postgres://"+role+":"+password+"@"+rest+"&connect_timeout=60"), rowAt(epoch))
	}
}

func TestDroppedTablesSayHowToRecover(t *testing.T) {
	t.Parallel()
	s := open(t, storetest.DirectPostgres(t))
	if err := s.exec(t.Context(), synced, `DROP TABLE audit_heads`); err != nil {
		t.Fatal(err)
	}
	if err := storetest.Append(t.Context(), s, "w", changeEvents(1)...); !admission.IsHalt(err) {
		t.Errorf("got %v", err)
	}
}
