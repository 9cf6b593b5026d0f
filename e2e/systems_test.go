package e2e

import (
	"os"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/decklog/decklog/internal/testenv"
)

// Checking the types from source is much quicker than compiling SQLite for each system.
func TestTypesHoldOnOtherSystems(t *testing.T) {
	testenv.Slow(t)
	for system, arch := range map[string]string{"darwin": "arm64", "windows": "amd64"} {
		t.Run(system, func(t *testing.T) {
			env := append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch)
			loaded, err := packages.Load(&packages.Config{Mode: packages.LoadAllSyntax, Dir: testenv.Root(), Env: env}, "./...")
			if err != nil || len(loaded) == 0 {
				t.Fatalf("loaded %d packages: %v", len(loaded), err)
			}
			for p := range packages.Postorder(loaded) {
				for _, err := range p.Errors {
					t.Error(err)
				}
			}
		})
	}
}
