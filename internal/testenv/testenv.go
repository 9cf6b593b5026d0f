// Package testenv finds what tests need from the machine.
package testenv

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// Absent skips the test for want of something, or fails it under CI=true.
func Absent(t testing.TB, what string) {
	t.Helper()
	if thorough {
		t.Fatalf("%s is not installed, and CI must run this test", what)
	}
	t.Skipf("%s is not installed", what)
}

// Need returns the path of a program, or calls Absent.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Absent(t, program)
	}
	return path
}

var started, _ = os.Getwd() // a test starts in its package's folder, and may leave it

// Root is the top folder of the module.
func Root() string {
	for dir := started; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil || dir == filepath.Dir(dir) {
			return dir
		}
	}
}

// Shared returns the path of public test data that is kept beside the
// checkout, and skips the test when it is not there.
func Shared(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(), "..", "shared", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("../shared/%s is not beside the checkout", name)
	}
	return path
}

var builds sync.Map // package path to func() (string, error)

// Build compiles a main package such as "./cmd/decklog" and returns the
// binary. It lives in a cache folder for this checkout, so that all test
// packages share one link step.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	once, _ := builds.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return build(pkg) }))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func build(pkg string) (string, error) {
	checkout := sha256.Sum256([]byte(Root()))
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("decklog-test-%d-%x", os.Getuid(), checkout[:6]))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	path := filepath.Join(dir, filepath.Base(pkg))
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	// The test binaries of one "go test" share a folder, and only the first need look at the sources.
	run := filepath.Dir(filepath.Dir(os.Args[0]))
	if last, _ := os.ReadFile(path + ".run"); string(last) == run && strings.HasPrefix(filepath.Base(run), "go-build") {
		return path, nil
	}
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, pkg) // symbols double the time to link
	cmd.Dir = Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", pkg, err, out)
	}
	return path, os.WriteFile(path+".run", []byte(run), 0o600)
}
