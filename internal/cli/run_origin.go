package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// originDir is the working directory if the program or its script is named from
// there: "node index.js" in two folders is two servers.
func originDir(argv []string) string {
	relative := filepath.Base(argv[0]) != argv[0] && !filepath.IsAbs(argv[0])
	script := slices.IndexFunc(argv[1:], func(arg string) bool {
		info, err := os.Stat(arg)
		return err == nil && info.Mode().IsRegular() && !strings.HasPrefix(arg, "-")
	})
	if !relative && (script < 0 || filepath.IsAbs(argv[1+script])) {
		return ""
	}
	dir, _ := os.Getwd()
	return dir
}

// origin tells one server from another of the same name.
func origin(argv []string) string { return strings.Join(argv, "\x00") }
