// Package config turns decklog.yaml into checked, typed settings, and follows
// the file as it changes.
package config

import (
	"regexp"
	"strings"
	"time"
)

// Config is the whole configuration. Its paths are absolute.
type Config struct {
	Path   string // the file, which need not exist; "" when there is none
	Source []byte // the file's bytes as saved

	Store     string // a PostgreSQL URL, which may hold a password, or a path; "" is SQLite in the home
	KeyFile   string // "" is the key in the home
	JSONL     string
	Retention Retention

	Notify              Notify
	InvalidArguments    InvalidArguments
	ForwardUnknownTools bool
	RefuseChangedTools  bool
	Advisory            bool // enforce: false
	Unprotected         bool // self_protection: false

	Tools []Tool // in the file's order
	Rules []Rule // the file's own, then those of its presets

	MarkLifetime time.Duration // of a caller's marks; 0 is the default

	Auth    Auth
	Servers []Server

	Sinks        []Sink
	Alerts       []Alert
	DashboardURL string // where alerts link to, with no final slash; "" is serve's default address
	MetricsToken string // lets a scraper see every workspace; "" for none

	blank      bool // the file holds nothing but comments
	listsRules bool // rules is a list, be it an empty one
	// inherited is what servers got before the last reload. A credential stays one when the file stops naming it.
	inherited, onceHandedOut []string
}

// Notify says when a log notification precedes a response.
type Notify uint8

// The choices for notify.
const (
	NotifyAuto Notify = iota // once the client has asked for logs
	NotifyAlways
	NotifyNever
)

// String gives the file's word for n.
func (n Notify) String() string { return [...]string{"auto", "true", "false"}[n] }

// InvalidArguments says how a call that breaks its tool's schema is answered.
type InvalidArguments uint8

// The choices for invalid_arguments.
const (
	InvalidAuto InvalidArguments = iota // as the client's protocol revision expects
	InvalidProtocolError
	InvalidToolError
	InvalidWarn
)

var invalidArgumentsWords = []string{"auto", "protocol_error", "tool_error", "warn"}

// String gives the file's word for i.
func (i InvalidArguments) String() string { return invalidArgumentsWords[i] }

// Default returns the settings that hold without a file.
func Default() *Config { return &Config{blank: true} }

// OnPostgreSQL reports whether Store is a PostgreSQL URL.
func (c *Config) OnPostgreSQL() bool { return isPostgreSQL(c.Store) }

func (c *Config) read(root value) {
	var presets []Rule
	root.fields(fields{
		"store":             func(v value) { c.Store = readStore(v) },
		"key_file":          func(v value) { c.KeyFile = v.path() },
		"jsonl":             func(v value) { c.JSONL = v.path() },
		"retention":         c.Retention.read,
		"max_size":          c.Retention.readMaxSize,
		"archive":           c.Retention.readArchive,
		"notify":            func(v value) { c.Notify = readNotify(v) },
		"invalid_arguments": func(v value) { c.InvalidArguments = InvalidArguments(v.choice(invalidArgumentsWords...)) },
		"unknown_tools":     func(v value) { c.ForwardUnknownTools = v.choice("refuse", "forward") == 1 },
		"changed_tools":     func(v value) { c.RefuseChangedTools = v.choice("warn", "refuse") == 1 },
		"enforce":           func(v value) { c.Advisory = !v.boolean() },
		"self_protection":   func(v value) { c.Unprotected = !v.boolean() },
		"tools":             func(v value) { c.Tools = readTools(v) },
		"rules":             func(v value) { c.Rules, c.listsRules = readEach(v.list(), readRule), !isNull(v.node) },
		"use":               func(v value) { presets = readUse(v) },
		"mark_lifetime":     func(v value) { c.MarkLifetime = v.duration() },
		"auth":              c.Auth.read,
		"roles":             func(v value) { c.Auth.Roles = readRoles(v) },
		"servers":           func(v value) { c.Servers = readServers(v) },
		"alerts":            func(v value) { c.Alerts = readAlerts(v) },
		"sinks":             func(v value) { c.Sinks = readSinks(v) },
		"dashboard_url":     func(v value) { c.DashboardURL = readDashboardURL(v) },
		"metrics_token":     func(v value) { c.MetricsToken = readMetricsToken(v) },
	})
	c.Rules = append(c.Rules, presets...)
	root.file.checkRuleNames(c.Rules)
	root.file.checkNamedRoles(c.Auth.Roles)
	c.watchSinks()
}

func readNotify(v value) Notify {
	switch on, ok := v.asBoolean(); {
	case !ok:
		return Notify(v.choice("auto", "true", "false"))
	case on:
		return NotifyAlways
	}
	return NotifyNever
}

// readStore refuses other connection strings: taken for a path, one would put
// its password in a file's name.
func readStore(v value) string {
	s := v.textOrEmpty()
	if isPostgreSQL(s) {
		return s
	}
	if regexp.MustCompile(`://|^(?i:postgres|postgresql):|:[^/\\]*@|\b(host|user|password|dbname)\s*=`).MatchString(s) {
		v.failf("%s must be a postgres:// URL or the path of a SQLite file", v.name)
	}
	return v.path()
}

const minTokenLength = 32

func readMetricsToken(v value) string {
	s := strings.TrimSpace(v.textOrEmpty())
	if s != "" && len(s) < minTokenLength {
		v.failf("%s: expected at least %d random characters", v.name, minTokenLength)
	}
	return s
}

func isPostgreSQL(s string) bool {
	return strings.HasPrefix(s, "postgres://") || strings.HasPrefix(s, "postgresql://")
}
