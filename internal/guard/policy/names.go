package policy

// Name is a server's and its tool's.
type Name struct{ Server, Tool string }

// AlsoAs adds to a call's decision what would restrict it under other names.
func (p *Policy) AlsoAs(d *Decision, c Call, names []Name) {
	for _, n := range names {
		c.Server, c.Tool, c.Alias, c.Declared = n.Server, n.Tool, "", false
		other := p.Decide(c)
		d.add(other)
		for _, m := range other.Marks { // a rule names a tool as its server does, and that must do for unless_after
			d.mark(m)
		}
	}
}
