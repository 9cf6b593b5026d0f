package calllog

import (
	"path/filepath"
	"strings"
)

// LiveElsewhere counts the running processes that journal in this folder for
// another store than storeID. It creates nothing.
func LiveElsewhere(journals, storeID string) (processes int) {
	names, _ := listJournals(journals, "") // a folder that cannot be read shows none
	ours := storePrefix(journals, storeID)
	for name := range names {
		if !strings.HasPrefix(filepath.Base(name), ours) && hasOwner(name) {
			processes++
		}
	}
	return processes
}
