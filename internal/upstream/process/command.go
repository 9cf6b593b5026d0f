package process

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

// lookPath finds a command in the PATH of env, where exec.LookPath would take
// ours, and would refuse a relative entry.
func lookPath(name string, env []string) (string, error) {
	const windows = runtime.GOOS == "windows"
	if filepath.Base(name) != name {
		return exec.LookPath(name)
	}
	list := "/usr/bin:/bin"
	if windows {
		list = os.Getenv("PATH")
	}
	for _, pair := range env {
		if key, value, _ := strings.Cut(pair, "="); key == "PATH" || windows && strings.EqualFold(key, "PATH") {
			list = value
		}
	}
	for _, dir := range filepath.SplitList(list) {
		if dir == "" && windows {
			continue // only on Unix does it mean the working folder
		}
		if path, err := exec.LookPath(cmp.Or(dir, ".") + string(filepath.Separator) + name); err == nil {
			return path, nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}

var (
	plainWord   = regexp.MustCompile(`^[\w@+./:\\-]+$`)
	beforeQuote = regexp.MustCompile(`(\\*)("|$)`)
)

// batchLine is the command line on which cmd.exe runs a batch file. Every
// special character stays between quotes, since a file that passes on %* has
// the line parsed again, and a caret would protect it only once.
func batchLine(script string, args []string) (string, error) {
	var words []string
	for _, word := range append([]string{script}, args...) {
		if strings.ContainsAny(word, "\r\n") {
			return "", errors.New("cmd.exe cannot pass a line break to a batch file")
		}
		if !plainWord.MatchString(word) {
			word = `"` + beforeQuote.ReplaceAllString(word, "$1$1$2$2") + `"`
		}
		// Quotes do not stop %NAME%. An empty slice of %cd% after each % does.
		words = append(words, strings.ReplaceAll(word, "%", "%%cd:~,%"))
	}
	return `cmd.exe /d /e:on /v:off /s /c "` + strings.Join(words, " ") + `"`, nil
}
