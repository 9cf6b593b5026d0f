package alert_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/engine/alert"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/redact"
	"github.com/decklog/decklog/internal/store/storetest"
	"github.com/decklog/decklog/internal/testenv"
)

var failed = calllog.Row{Error: call.ToolError}

func TestFiresOnceAndResolvesOnceAcrossHandOvers(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		r := newRig(t, location, "error_rate: 20%, min_calls: 10")
		a, b := r.process(), r.process()
		r.record(2, failed)
		r.after(0, "", a, b)
		r.record(8, calllog.Row{})
		fired := r.after(time.Second, "firing", b, a, b, a)[0]
		contains(t, fired.Text, "[FIRING] trouble: 2 of 10 calls (20%) failed in the last 5m, all to refund on shop.")
		contains(t, fired.Data.Link, "https://log.example/calls?", "failed=1", "tool=refund", "server=shop", "since=")

		a.Exit(t.Context())
		r.after(time.Second, "", b)
		r.after(time.Minute, "", b)
		b.Exit(t.Context())
		restarted := r.process()
		r.after(time.Minute, "", restarted)
		if over := r.after(5*time.Minute, "resolved", restarted, a, restarted)[0]; over.Data.Incident != fired.Data.Incident {
			t.Errorf("%s fired, but %s resolved", fired.Data.Incident, over.Data.Incident)
		}
		r.after(time.Minute, "", restarted)
		r.record(10, failed)
		r.after(time.Second, "firing", restarted)
	})
}

func TestFigureOnTheThresholdDoesNotFlap(t *testing.T) {
	r := newRig(t, storetest.SQLite(t), "error_rate: 0.5")
	p := r.process()
	r.record(1, failed)
	r.after(0, "firing", p)
	for range 3 {
		r.record(2, calllog.Row{})
		r.after(10*time.Second, "", p)
		r.record(2, failed)
		r.after(10*time.Second, "", p)
	}
	r.record(2, calllog.Row{})
	r.after(30*time.Second, "resolved", p)
}

func TestThresholdsOnCalls(t *testing.T) {
	slow := calllog.Row{Run: 3 * time.Second, Duration: 3 * time.Second}
	for _, c := range []struct {
		keys, says   string
		ignored, bad calllog.Row
		needed       int
	}{
		// These timeouts began long before the window did.
		{"timeouts: 2", "2 of 1502 calls (0%) timed out", failed, calllog.Row{Error: call.Timeout, Duration: time.Hour}, 2},
		{"rate_limited: 3", "hit a limit", failed, calllog.Row{Error: call.RateLimited}, 3},
		{"latency: 2s, percentile: 99", "longer than 2s", calllog.Row{Run: time.Second, Duration: time.Minute}, slow, 16},
		{"latency: 2s, min_calls: 4", "4 of 4", calllog.Row{Error: call.Denied, Duration: time.Minute}, slow, 4},
		{"error_rate: 1, tool: ref*", "1 of 1", calllog.Row{Tool: "list"}, failed, 1},
		{"error_rate: 100%", "1 of 1", calllog.Row{Error: call.ApprovalPending, ResultType: "input_required"}, failed, 1},
		{"error_rate: 1, server: shop", "1 of 1", calllog.Row{Server: "mail"}, failed, 1},
		{"error_rate: 1, workspace: default", "1 of 1", calllog.Row{Workspace: "office", Error: call.Denied}, failed, 1},
		{"error_rate: 1", "in workspace office", calllog.Row{}, calllog.Row{Workspace: "office", Error: call.Denied}, 1},
	} {
		t.Run(c.keys, func(t *testing.T) {
			r := newRig(t, storetest.SQLite(t), c.keys)
			p := r.process()
			r.record(c.needed-1, c.bad)
			r.record(1500, c.ignored) // more than one read's worth
			r.after(0, "", p)
			r.record(1, c.bad)
			contains(t, r.after(time.Second, "firing", p)[0].Text, c.says)
		})
	}
}

func TestChangedToolFiresUntilPinned(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		r := newRig(t, location, "tool_changed: true")
		see := func(hash audit.Digest) {
			must(r.store.SeeTools(t.Context(), "default", "shop", []admission.Definition{{Name: "a", Hash: hash}, {Name: "b", Hash: hash}, {Name: "c", Hash: "0"}}))
		}
		p := r.process()
		see("1")
		r.after(0, "", p)
		see("2")
		contains(t, r.after(time.Second, "firing", p, p)[0].Text, "of a, b changed on shop")
		must(r.store.PinTools(t.Context(), "default", "", nil, "ana"))
		r.after(time.Second, "resolved", p, p)
	})
}

func TestPendingApprovalFiresUntilDecided(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		r := newRig(t, location, "approval_pending: 10m")
		desk, p := approval.NewDesk(r.store, r.options.Key), r.process()
		a := must(desk.Propose(t.Context(), approval.Proposal{
			Workspace: "default", Server: "shop", Caller: "ana", Rule: "big refunds", Tool: "refund", Arguments: []byte(`{"for":"walnuts"}`), Expires: time.Hour,
		}))
		r.after(time.Minute, "", p)
		fired := r.after(20*time.Minute, "firing", p, p)[0]
		contains(t, fired.Text, "Asked by ana, under the rule big refunds.")
		if contains(t, fired.Data.Link, "/approvals/"+a.ID); strings.Contains(string(fired.body), "walnuts") {
			t.Errorf("the input is in %s", fired.body)
		}
		must(desk.Decide(t.Context(), "default", a.ID, approval.Decision{By: "bo"}))
		r.after(time.Second, "resolved", p, p)
	})
}

// lateLease is a store whose lease another process has at the first try, and that is not tried again for an hour.
type lateLease struct {
	alert.Store
	tries *atomic.Int32
}

func (lateLease) LeaseRetry() time.Duration { return time.Hour }

func (s lateLease) TakeLease(context.Context, string, string, time.Duration) (bool, error) {
	return s.tries.Add(1) > 1, nil
}

func TestANewApprovalDoesNotWaitForTheNextCheck(t *testing.T) {
	r, tries := newRig(t, storetest.SQLite(t), "approval_pending: true"), new(atomic.Int32)
	r.options.Store = lateLease{r.store, tries}
	watchers := alert.New(r.options)
	watchers.Configure(r.config)
	defer watchers.Close()
	testenv.Eventually(t, "the first check", func() bool { return tries.Load() > 0 })
	must(approval.NewDesk(r.store, r.options.Key).Propose(t.Context(), approval.Proposal{Workspace: "default", Server: "shop", Tool: "refund"}))
	watchers.ApprovalOpened()
	testenv.Eventually(t, "the alert", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return len(r.received) == 1
	})
}

func TestUnstoredFiresOnceWithTheStoreDown(t *testing.T) {
	blocked := filepath.Join(t.TempDir(), "decklog.db")
	if err := os.Mkdir(blocked, 0o700); err != nil {
		t.Fatal(err)
	}
	r := newRig(t, blocked, "unstored: 10s")
	stats := calllog.Stats{StoreDown: true, Queued: 7}
	r.options.Stats = func() calllog.Stats { return stats }
	a, b := r.process(), r.process()
	r.options.Stats = func() calllog.Stats { return calllog.Stats{} }
	idle := r.process()

	r.after(0, "", a, b, idle)
	contains(t, r.after(10*time.Second, "firing", a, b, idle)[0].Text, "the store is down", "(7 so far)")
	r.after(time.Minute, "", idle) // those in trouble have ended, and the store is still down
	if err := os.Remove(blocked); err != nil {
		t.Fatal(err)
	}
	r.after(time.Minute, "", a, idle)
	stats = calllog.Stats{}
	r.after(time.Minute, "resolved", a, b, idle)

	stats.Lost = 3
	contains(t, r.after(time.Minute, "firing", a, a)[0].Text, "were lost (3 so far)")
	r.after(time.Minute, "resolved", a)
}

func TestUnstoredFiresOnceWhenNoFileCanBeWritten(t *testing.T) {
	r := newRig(t, storetest.SQLite(t), "unstored: true")
	stats := calllog.Stats{StoreDown: true}
	r.options.Stats, r.options.Dir = func() calllog.Stats { return stats }, filepath.Join(t.TempDir(), "gone")
	p := r.process()
	r.after(0, "firing", p, p)
	stats.StoreDown = false
	r.after(time.Minute, "resolved", p, p)
}

func TestDeliveryIsRetriedInOrderUnderOneID(t *testing.T) {
	r := newRig(t, storetest.SQLite(t), "timeouts: 1")
	p := r.process()
	r.record(1, calllog.Row{Error: call.Timeout})
	r.answerWith(http.StatusFound) // a redirect is not followed
	first := r.after(0, "firing", p, p)[0]
	r.answerWith(http.StatusServiceUnavailable)
	r.after(time.Hour, "firing", p)
	p.Exit(t.Context())

	r.answerWith(http.StatusNoContent)
	p = r.process()
	again := r.after(time.Second, "firing resolved", p, p)
	if id := first.header.Get("webhook-id"); again[0].header.Get("webhook-id") != id || again[1].header.Get("webhook-id") == id ||
		string(again[0].body) != string(first.body) {
		t.Errorf("first %v %s, then %v %s", first.header, first.body, again[0].header, again[0].body)
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	r := newRig(t, storetest.SQLite(t), "timeouts: 1, over: 1h")
	r.retryAfter = "600"
	r.answerWith(http.StatusTooManyRequests)
	p := r.process()
	r.record(1, calllog.Row{Error: call.Timeout})
	r.after(0, "firing", p)
	r.answerWith(http.StatusOK)
	r.after(599*time.Second, "", p)
	r.after(time.Minute, "firing", p, p)
}

func TestRemovedAlertIsResolvedAndAChangedOneIsNot(t *testing.T) {
	for _, keys := range []string{"timeouts: 1", "unstored: true"} {
		r := newRig(t, storetest.SQLite(t), keys)
		r.options.Stats = func() calllog.Stats { return calllog.Stats{StoreDown: true} }
		r.record(1, calllog.Row{Error: call.Timeout})
		p := r.process()
		fired := r.after(0, "firing", p)[0]
		p.Exit(t.Context())

		watchers, changed := alert.New(r.options), *r.config
		changed.DashboardURL += "/moved"
		watchers.Configure(r.config)
		watchers.Configure(&changed)
		r.after(0, "")
		watchers.Configure(config.Default())
		over := r.after(0, "resolved")[0]
		if contains(t, over.Text, "was removed"); over.Data.Incident != fired.Data.Incident {
			t.Errorf("%s fired, but %s resolved", fired.Data.Incident, over.Data.Incident)
		}
		if keys == "timeouts: 1" {
			r.after(0, "", p) // which has yet to reload
		}
	}
}

func TestAlertRemovedWhileNothingRunsIsResolvedAtTheNextStart(t *testing.T) {
	r := newRig(t, storetest.SQLite(t), "timeouts: 1")
	r.record(1, calllog.Row{Error: call.Timeout})
	p := r.process()
	fired := r.after(0, "firing", p)[0]
	p.Exit(t.Context())
	run := func(cfg config.Config) {
		watchers := alert.New(r.options)
		watchers.Configure(&cfg)
		watchers.Close()
	}
	run(*r.config)
	for _, path := range must(filepath.Glob(filepath.Join(r.options.Dir, "alert-*"))) {
		if text := string(must(os.ReadFile(path))); strings.Contains(text, "plum") {
			t.Errorf("the webhook is in %s", path)
		}
	}
	run(config.Config{Path: "another.yaml"})
	r.after(0, "")
	run(config.Config{Path: r.config.Path})
	if over := r.after(0, "resolved")[0]; over.Data.Incident != fired.Data.Incident {
		t.Errorf("%s fired, but %s resolved", fired.Data.Incident, over.Data.Incident)
	}
	run(config.Config{Path: r.config.Path})
	r.after(0, "")
}

func TestMessageIsDroppedAfterADay(t *testing.T) {
	r := newRig(t, storetest.SQLite(t), "timeouts: 1")
	p := r.process()
	r.record(1, calllog.Row{Error: call.Timeout})
	r.hook.Close()
	for range 3 {
		r.after(0, "", p)
		r.now = r.now.Add(25 * time.Hour)
	}
	log := r.log.String()
	if contains(t, log, "will be tried again", "is dropped"); strings.Contains(log, "plum") || strings.Contains(log, "127.0.0.1") {
		t.Errorf("the webhook is in the log: %s", log)
	}
}

func TestMessageIsSignedAndSafeForSlack(t *testing.T) {
	own := "whsec_" + base64.StdEncoding.EncodeToString([]byte(strings.Repeat("own", 10)))
	for _, keys := range []string{"error_rate: 1", "error_rate: 1, secret: " + own} {
		r := newRig(t, storetest.SQLite(t), keys)
		r.record(1, calllog.Row{Error: call.ToolError, Tool: "<!channel>&<x|y>", Arguments: redact.Stored([]byte(`{"for":"walnuts"}`))})
		d := r.after(0, "firing", r.process())[0]
		contains(t, d.Text, "&lt;!channel&gt;&amp;&lt;x|y&gt;")
		if strings.Count(d.Text, "<") != 1 || strings.Count(d.Text, ">") != 1 || strings.Contains(string(d.body), "walnuts") {
			t.Errorf("got %s", d.body)
		}

		secret := alert.NewWebhook(r.config.Alerts[0], r.options.Key).Secret()
		if (secret == own) != strings.Contains(keys, own) {
			t.Errorf("%s: the wrong secret is used", keys)
		}
		mac := hmac.New(sha256.New, must(base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))))
		mac.Write([]byte(d.header.Get("webhook-id") + "." + d.header.Get("webhook-timestamp") + "." + string(d.body)))
		if want := "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)); d.header.Get("webhook-signature") != want {
			t.Errorf("got %v, want the signature %s", d.header, want)
		}
	}
}
