package gateway

const MaxSessionsPerKey, MaxOpen, MaxRequests = maxSessionsPerKey, maxOpen, maxRequests

// Requests stands in for this many more open connections.
func (g *Gateway) Requests(more int64) { g.requests.Add(more) }

// Results stands in for this many more bytes of results, and returns how a server's room stands.
func (g *Gateway) Results(server string, more int64) (held int64, overdrawn bool) {
	return g.upstreams[server].results.Use(more)
}
