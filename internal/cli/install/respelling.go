package install

import "strings"

// respelling collects edits of single words, inside whatever quotes they have.
type respelling struct {
	entry
	edits  []edit
	gone   []*node // keys of the entry that are to be dropped
	failed bool
}

func (r *respelling) add(edits ...edit) { r.edits = append(r.edits, edits...) }

func (r *respelling) require(ok bool) { r.failed = r.failed || !ok }

func (r *respelling) swap(end int, old, word string) {
	before := strings.TrimRight(string(r.source[:end]), `"'`)
	r.require(strings.HasSuffix(before, old)) // it is not written with escapes
	r.add(edit{len(before) - len(old), len(before), word})
}

func (r *respelling) rename(n *node, key string) {
	if n == nil {
		return
	}
	for _, end := range n.mentions {
		r.swap(end, n.key, key)
	}
}

// restore adds a key that was parked, if it has since been deleted as unused.
func (r *respelling) restore(key, literal string) {
	if r.get(parkedPrefix+key) == nil {
		r.add(r.addKey(r.command, key, literal))
	}
}
