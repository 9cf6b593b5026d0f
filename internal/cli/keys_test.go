package cli

import (
	"encoding/json"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() {
	// keep-key sets $ID and $SECRET from what "keys create --json" printed.
	scriptCommands["keep-key"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		var k struct{ ID, Secret string }
		ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &k))
		ts.Setenv("ID", k.ID)
		ts.Setenv("SECRET", k.Secret)
	}
}
