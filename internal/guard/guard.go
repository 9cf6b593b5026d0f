// Package guard decides whether a tool call may run, and records how it ended.
// A front door hands each call to Admit, and ends the Flight that it gets
// exactly once. It holds no rule of its own.
package guard

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/decklog/decklog/internal/audit"
	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/fair"
	"github.com/decklog/decklog/internal/guard/admission"
	"github.com/decklog/decklog/internal/guard/approval"
	"github.com/decklog/decklog/internal/guard/definition"
	"github.com/decklog/decklog/internal/guard/handover"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/home"
	"github.com/decklog/decklog/internal/recent"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/record/sealed"
)

// Store answers the questions that do not need a synced commit.
type Store interface {
	Paused(ctx context.Context, workspace, server string) (bool, error)
	PeekLimits(ctx context.Context, workspace, key string, now time.Time, limits []policy.Limit) (*policy.Exceeded, error)
	CountLocally(ctx context.Context, workspace, key string, now time.Time, limits []policy.Limit) (admission.Verdict, error)
	Marks(ctx context.Context, workspace string, holder policy.Holder) ([]policy.Mark, error)
	MarkLocally(workspace string, marks []policy.Mark) error
	SeeTools(ctx context.Context, workspace, server string, tools []admission.Definition) ([]admission.Tool, error)
	Tool(ctx context.Context, workspace, server, name string) (admission.Tool, error)
	ServerName(ctx context.Context, origin audit.Digest) (admission.Naming, error)
	NameServer(ctx context.Context, origin audit.Digest, n admission.Naming) (admission.Naming, error)
	KeepTask(ctx context.Context, workspace string, key audit.Digest, task admission.Task, now time.Time) error
	Task(ctx context.Context, key audit.Digest) (task admission.Task, found bool, err error)
	ID() string
}

// storeWait bounds each question to the store.
const storeWait = 5 * time.Second

// Parts are what a Guard works with. All but the Dashboard and the Observer are required.
type Parts struct {
	Recorder  *calllog.Recorder
	Store     Store
	Committer *admission.Committer
	Approvals *approval.Desk
	Keys      *audit.Keys
	Sealer    *definition.Sealer
	Bodies    *sealed.Sealer
	Copies    string // the folder for copies of names and pins
	Handover  *handover.Folder
	Hints     home.Hints
	Dashboard string // the URL of this process's own, if others can open it
	Log       *slog.Logger
	Observer  Observer
}

// Settings are the rules in force.
type Settings struct {
	Config *config.Config
	Policy *policy.Policy
}

// Guard is safe for concurrent use.
type Guard struct {
	Parts
	settings     atomic.Pointer[Settings]
	rounds       rounds
	answered     recent.Map[string, struct{}] // the nonces of our own rounds that have come back
	onProposal   atomic.Pointer[func()]
	tasks        recent.Map[audit.Digest, *task]
	leases       recent.Map[leaseKey, lease]
	placeholders recent.Map[givenPlaceholder, time.Time] // and when each was last given
	definitions  *definitions
	advised      sync.Map   // names of servers whose lack of annotations has been pointed out
	copying      sync.Mutex // held to add to a copy of pins
	largeJSON    *fair.Semaphore

	background context.Context
	stop       context.CancelFunc
	workers    sync.WaitGroup // fetches of tool lists, and pinning
}

// OnProposal has a function, which must not block, called whenever a call starts to wait for a person.
func (g *Guard) OnProposal(notify func()) { g.onProposal.Store(&notify) }

// New returns a guard under the given settings.
func New(parts Parts, s Settings) *Guard {
	g := &Guard{Parts: parts, largeJSON: fair.NewCPUSemaphore(), definitions: &definitions{tools: map[spelling]weak.Pointer[tool]{}}}
	g.tasks.Limit, g.leases.Limit, g.answered.Limit = maxTasks, maxLeases, maxAnswered
	g.placeholders.Limit = maxPlaceholders
	g.background, g.stop = context.WithCancel(context.Background())
	g.Configure(s)
	return g
}

// Configure applies new settings to every decision from now on.
func (g *Guard) Configure(s Settings) { g.settings.Store(&s) }

// Settings returns the settings in force.
func (g *Guard) Settings() *Settings { return g.settings.Load() }

// Close waits for the guard's own work. Every Flight must have ended.
func (g *Guard) Close() {
	g.stop()
	g.workers.Wait()
}
