package gateway

import (
	"reflect"

	"github.com/decklog/decklog/internal/config"
)

// followConfig applies changed profiles, and says when more than that has
// changed since the start: sessions and children belong to the servers as they were.
func (g *Gateway) followConfig(start *config.Config) {
	seen := start
	g.every(choreInterval, func() {
		cfg := g.Guard.Settings().Config
		if cfg == seen {
			return
		}
		seen = cfg
		for _, server := range cfg.Servers {
			if u := g.upstreams[server.Name]; u != nil {
				u.profiles.Store(&server.Profiles)
			}
		}
		if !reflect.DeepEqual(cfg.Auth, start.Auth) {
			g.Guard.Log.Warn("a change to auth needs a restart; the rest is in force", "file", cfg.Path)
		}
		if !reflect.DeepEqual(withoutProfiles(cfg), withoutProfiles(start)) {
			g.Guard.Log.Warn("a change to servers needs a restart; their profiles and the rest are in force", "file", cfg.Path)
		}
	})
}

func withoutProfiles(cfg *config.Config) map[string]config.Server {
	servers := make(map[string]config.Server)
	for _, server := range cfg.Servers {
		server.Profiles = nil
		servers[server.Name] = server
	}
	return servers
}
