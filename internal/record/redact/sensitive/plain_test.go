package sensitive

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestPlainProseHoldsNothingToFind(t *testing.T) {
	words := strings.Fields(ordinaryWords)
	telling := strings.Fields(`password is to the reset it seed bearer basic token key with for mr dr marit okonkwo mark brown
		zorblax otter velvet comet rue street set new login born name user and`)
	r, plain := rand.New(rand.NewPCG(5, 6)), 0
	for range 20_000 {
		var parts []string
		for range 1 + r.IntN(6) {
			word := [...]string{words[r.IntN(len(words))], telling[r.IntN(len(telling))]}[r.IntN(2)]
			if r.IntN(4) == 0 {
				word = strings.ToUpper(word[:1]) + word[1:]
			}
			parts = append(parts, word+[...]string{"", "", "", ",", "."}[r.IntN(5)])
		}
		text := []byte(strings.Join(parts, " "))
		if !isPlainProse(text) {
			continue
		}
		plain++
		f := Finder{mode: thorough}
		f.searchBoth(text)
		if len(f.spans) > 0 {
			t.Errorf("%q is taken for plain, yet holds %v", text, f.spans)
		}
	}
	if plain < 5000 {
		t.Errorf("only %d texts were plain", plain)
	}
}
