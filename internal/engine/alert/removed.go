package alert

import (
	"bytes"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/home"
)

// address is what it takes to resolve an alert that is no longer configured.
type address struct {
	Name            string
	Kind            config.AlertKind
	Format          config.AlertFormat
	Webhook, Secret string
}

// removedSince returns the alerts that cfg's file had when this home last used it, and
// has no more. The home keeps them encrypted, since a webhook's URL is a secret.
func (o Options) removedSince(cfg *config.Config) (removed []config.Alert) {
	file, _ := filepath.Abs(cfg.Path)
	path := filepath.Join(o.Dir, "alert-"+hex.EncodeToString(o.Key.Derive("alerts of " + file)[:12])+".sealed")
	sealed, _ := os.ReadFile(path) // most homes have none
	if sealed == nil && len(cfg.Alerts) == 0 {
		return nil
	}
	var before, now []address
	cipher := o.Key.Cipher("alerts")
	kept, _ := cipher.Open(nil, nil, sealed, nil)
	_ = json.Unmarshal(kept, &before) // what cannot be read cannot be resolved
	for _, a := range before {
		// By name, since each process may take the webhook from a variable of its own.
		if !slices.ContainsFunc(cfg.Alerts, func(c config.Alert) bool { return c.Name == a.Name && c.Kind == a.Kind }) {
			removed = append(removed, config.Alert{Name: a.Name, Kind: a.Kind, Format: a.Format, Webhook: a.Webhook, Secret: a.Secret})
		}
	}
	for _, a := range cfg.Alerts {
		now = append(now, address{a.Name, a.Kind, a.Format, a.Webhook, a.Secret})
	}
	if now == nil {
		os.Remove(path)
	} else if text, _ := json.Marshal(now); !bytes.Equal(text, kept) {
		_ = home.Replace(path, cipher.Seal(nil, nil, text, nil)) // a reload resolves them all the same
	}
	return removed
}
