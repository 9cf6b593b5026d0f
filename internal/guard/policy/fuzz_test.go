package policy

import (
	"math/big"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/internal/config"
)

// FuzzArguments holds that no spelling of a large amount gets past a condition on it.
func FuzzArguments(f *testing.F) {
	const source = "args.amount > 500"
	c, err := compileCondition("decklog.yaml", "when", &config.Condition{Source: source, Written: source})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(`{"a":[{"amount":1}],"\u0061mount": 9.1e2}`)
	f.Add(`{"amount":499,"Amount":"900"}`)
	f.Fuzz(func(t *testing.T, arguments string) {
		e := evaluation{call: Call{Arguments: []byte(arguments)}}
		got := e.of(c)
		var members map[string]jsontext.Value
		if got == unevaluable || json.Unmarshal([]byte(arguments), &members) != nil {
			return
		}
		amount, _, err := big.ParseFloat(strings.TrimSpace(string(members["amount"])), 10, 53, big.ToNearestEven)
		if err == nil && (amount.Cmp(big.NewFloat(500)) > 0) != (got == holds) || members["amount"].Kind() != '0' {
			t.Fatalf("the verdict on %s is %v", members["amount"], got)
		}
	})
}
