package recent

import "testing"

func TestMapKeepsWhatIsInUseAndForgetsTheRest(t *testing.T) {
	r := Map[int, int]{Limit: 10}
	for i := range 1000 {
		r.Get(i, func() int { return i })
		r.Put(-1, i)
		if got := r.Get(0, func() int { return -1 }); got != 0 || len(r.newer)+len(r.older) > 20 {
			t.Fatalf("after %d keys, key 0 has %d, and %d are held", i, got, len(r.newer)+len(r.older))
		}
		if got, _ := r.Find(-1); got != i {
			t.Fatalf("a key that was given %d has %d", i, got)
		}
	}
	if _, found := r.Find(1); found {
		t.Error("an idle key is still held")
	}
}
