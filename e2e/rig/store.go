package rig

// WithStore makes the home's store, which commands that only read refuse to do.
func (h *Home) WithStore() *Home {
	h.t.Helper()
	h.Run("keys", "create", "first", "--scope", "logs")
	return h
}
