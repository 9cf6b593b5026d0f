package inproc

import "sync"

// recent is a map that forgets. It holds at least the last limit keys that were
// asked for, and at most twice as many.
type recent[K comparable, V any] struct {
	limit int

	mu           sync.Mutex // guards the rest
	newer, older map[K]V
}

func (r *recent[K, V]) get(key K, create func() V) V {
	r.mu.Lock()
	defer r.mu.Unlock()
	v, ok := r.newer[key]
	if ok {
		return v
	}
	if v, ok = r.older[key]; !ok {
		v = create()
	}
	if r.newer == nil || len(r.newer) >= r.limit {
		r.newer, r.older = make(map[K]V), r.newer
	}
	r.newer[key] = v
	return v
}

// each may visit a value twice.
func (r *recent[K, V]) each(visit func(V)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, generation := range [...]map[K]V{r.newer, r.older} {
		for _, v := range generation {
			visit(v)
		}
	}
}
