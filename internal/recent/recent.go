// Package recent is a map that forgets.
package recent

import "sync"

// Map holds at least the last Limit keys that were used, and at most twice as
// many. It is safe for concurrent use.
type Map[K comparable, V any] struct {
	Limit int

	mu           sync.Mutex // guards the rest
	newer, older map[K]V
}

// Get returns a key's value, and first creates it if there is none.
func (r *Map[K, V]) Get(key K, create func() V) V {
	r.mu.Lock()
	defer r.mu.Unlock()
	v, ok := r.find(key)
	if !ok {
		v = create()
		r.put(key, v)
	}
	return v
}

// Find returns a key's value, if it has one.
func (r *Map[K, V]) Find(key K) (V, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.find(key)
}

// Put replaces a key's value.
func (r *Map[K, V]) Put(key K, v V) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.put(key, v)
}

func (r *Map[K, V]) find(key K) (v V, ok bool) {
	if v, ok = r.newer[key]; ok {
		return v, true
	}
	if v, ok = r.older[key]; ok {
		r.put(key, v)
	}
	return v, ok
}

func (r *Map[K, V]) put(key K, v V) {
	if r.newer == nil || len(r.newer) >= r.Limit {
		r.newer, r.older = make(map[K]V), r.newer
	}
	r.newer[key] = v
}

// Each may visit a value twice.
func (r *Map[K, V]) Each(visit func(V)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, generation := range [...]map[K]V{r.newer, r.older} {
		for _, v := range generation {
			visit(v)
		}
	}
}
