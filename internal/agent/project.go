package agent

import (
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/record/redact"
)

const maxRootURI = 2048 // bytes

// Project returns a folder as a row names it. The top folder and the user's
// home, where clients start for want of a project, give "".
func Project(dir string) string {
	if dir == "" || isTopOrHome(dir) {
		return ""
	}
	return redact.Text(dir)
}

func isTopOrHome(dir string) bool {
	home, _ := os.UserHomeDir() // without one, no folder is it
	return filepath.IsAbs(dir) && dir == filepath.Dir(dir) || dir == home || dir == RealPath(home)
}

// RealPath resolves symbolic links, if the path exists.
func RealPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil && path != "" {
		return resolved
	}
	return path
}

// SameFile reports whether two paths lead to one file.
func SameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// WorkTree returns the git work tree that holds dir, or else dir. A repository
// of the whole home does not count.
func WorkTree(dir string) string {
	for above := dir; filepath.IsAbs(above) && !isTopOrHome(above); above = filepath.Dir(above) {
		if _, err := os.Lstat(filepath.Join(above, ".git")); err == nil {
			return above
		}
	}
	return dir
}

// RootFolder returns the folder that a root's file: URI names, or "".
func RootFolder(uri string) string {
	rest, ok := strings.CutPrefix(uri, "file:")
	if !ok || len(uri) > maxRootURI {
		return ""
	}
	// Clients often just put file:// before a path, so url.Parse would refuse or cut it.
	if unescaped, err := url.PathUnescape(rest); err == nil {
		rest = unescaped
	}
	rest = strings.Replace(rest, "//localhost/", "///", 1)
	switch path := strings.TrimLeft(rest, "/"); {
	case len(path) > 1 && path[1] == ':':
		return filepath.Clean(strings.ToUpper(path[:1]) + path[1:])
	case len(rest)-len(path) == 2 && runtime.GOOS == "windows": // a share
		return filepath.Clean(rest)
	case path != rest:
		return filepath.Clean("/" + path)
	}
	return ""
}

var (
	// These start or reach a server that has a file system of its own.
	bridges = strings.Fields("docker podman nerdctl kubectl ssh wsl mcp-remote mcp-proxy supergateway")
	// A folder after one of these holds the server's code.
	beforeCode = strings.Fields("node run --from --with --project --prefix --package")
)

// ServerFolder returns the folder from which the server that argv starts in dir
// is taken to read relative paths: the first that it is given, as a file server
// is, or else dir. It is "" for a server that does not see our files.
func ServerFolder(argv []string, dir string) string {
	for _, arg := range argv {
		if name, _, _ := strings.Cut(programName(arg), "@"); slices.Contains(bridges, name) && !isFolder(arg) {
			return ""
		}
	}
	for i := 1; i < len(argv); i++ {
		path := argv[i]
		if strings.HasPrefix(path, ".") {
			path = filepath.Join(dir, path)
		}
		if filepath.IsAbs(path) && isFolder(path) && !slices.Contains(beforeCode, programName(argv[i-1])) {
			return filepath.Clean(path)
		}
	}
	return dir
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
