package approval

// Covers reports whether a is bound to exactly the call that p describes.
func (d *Desk) Covers(a Approval, p Proposal) bool {
	return a.Digest == d.keys.Bytes("approval", []byte(p.Workspace), []byte(p.Server), []byte(p.Origin),
		[]byte(p.Caller), []byte(p.Tool), []byte(p.Definition), []byte(d.keys.Input(p.Arguments)))
}
