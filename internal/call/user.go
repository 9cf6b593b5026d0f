package call

import (
	"os"
	"os/user"
	"strconv"
)

// DefaultWorkspace is that of callers and servers that name none.
const DefaultWorkspace = "default"

// User names the OS user who runs this process, by number if it has no name.
func User() string {
	if u, err := user.Current(); err == nil && u.Username != "" {
		return u.Username
	}
	return "uid:" + strconv.Itoa(os.Getuid())
}
