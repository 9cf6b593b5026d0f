// Bench measures decklog beside the physical floor, in one run: a byte-copy
// relay on stdio, and a tuned reverse proxy on HTTP. docs/performance.md
// gives the method and the figures.
package main

import (
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

var (
	binary       = flag.String("decklog", "", "the decklog `BINARY` (default: built from this module)")
	storeURL     = flag.String("store", "", "the `URL` of a scratch PostgreSQL database to record into (default: SQLite)")
	supergateway = flag.String("supergateway", "", "the `PATH` of supergateway's program, for the bridge scenario")
	span         = flag.Duration("round", 2*time.Second, "how long each round makes calls")
	rounds       = flag.Int("rounds", 5, "rounds for each contender; the median one is shown")
)

const inFlight = 32

var scenarios = map[string]func(){
	"stdio":  func() { compare("stdio, read calls", overStdio(readTool)...) },
	"audit":  func() { compare("stdio, audited changes", overStdio(changeTool)...) },
	"http":   func() { compare("HTTP, read calls", overHTTP(readTool)...) },
	"bridge": func() { compare("HTTP client, stdio server", overBridge()...) },
	"start":  measureStart,
	"large":  measureLargeResult,
	"hook":   measureHook,
	"crowd":  measureCrowd,
}

// roles are the other processes of a run, which are this program too.
var roles = map[string]func(args []string){
	"as-server":      serveStdio,
	"as-http-server": serveHTTP,
	"as-relay":       relay,
	"as-proxy":       reverseProxy,
}

var self, scratch string

func main() {
	log.SetFlags(0)
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		roles[os.Args[1]](os.Args[2:])
		return
	}
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: go run ./bench [flags] [scenario…]\nscenarios:", slices.Sorted(maps.Keys(scenarios)))
		flag.PrintDefaults()
	}
	flag.Parse()
	names := flag.Args()
	if len(names) == 0 {
		names = []string{"stdio", "audit", "http", "start", "large", "crowd"}
	}
	if slices.ContainsFunc(names, func(name string) bool { return scenarios[name] == nil }) || *rounds < 1 || *span <= 0 {
		flag.Usage()
		os.Exit(2)
	}

	self, scratch = must(os.Executable()), must(os.MkdirTemp("", "decklog-bench-"))
	defer os.RemoveAll(scratch)
	if *binary == "" {
		*binary = filepath.Join(scratch, "decklog")
		build := exec.Command("go", "build", "-o", *binary, "github.com/decklog/decklog/cmd/decklog")
		build.Stderr = os.Stderr
		check(build.Run())
	}
	for _, name := range names {
		scenarios[name]()
		fmt.Println()
	}
}

// check ends the run, since a figure from a broken one means nothing.
func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
