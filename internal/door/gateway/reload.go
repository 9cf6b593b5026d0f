package gateway

import (
	"reflect"

	"github.com/decklog/decklog/internal/config"
)

// Configure applies changed profiles, and says when more of the servers has
// changed since the start: sessions and children belong to the servers as they were.
func (g *Gateway) Configure(cfg *config.Config) {
	for _, server := range cfg.Servers {
		if u := g.upstreams[server.Name]; u != nil {
			u.profiles.Store(&server.Profiles)
		}
	}
	if !reflect.DeepEqual(withoutProfiles(cfg), withoutProfiles(g.first)) {
		g.Guard.Log.Warn("a change to servers needs a restart; their profiles and the rest are in force", "file", cfg.Path)
	}
}

func withoutProfiles(cfg *config.Config) map[string]config.Server {
	servers := make(map[string]config.Server)
	for _, server := range cfg.Servers {
		server.Profiles = nil
		servers[server.Name] = server
	}
	return servers
}
