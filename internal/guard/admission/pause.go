package admission

import "time"

// Pause stops every change in a workspace, on one server or on all.
type Pause struct {
	Server string    `json:"server,omitempty"` // empty for all servers
	By     string    `json:"by"`
	Since  time.Time `json:"since"`
}

// Covers reports whether the pause stops changes on a server.
func (p Pause) Covers(server string) bool { return p.Server == "" || p.Server == server }
