//go:build linux || darwin

package clock

import (
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

func uptime() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(uptimeClock, &t) // a failure leaves 0
	return time.Duration(t.Nano())
}

// boot names the host too, since copies of a running machine share its boot's id.
var boot = sync.OnceValue(func() string {
	id, err := bootID()
	if err != nil || uptime() == 0 {
		return ""
	}
	host, _ := os.Hostname()
	return strings.TrimSpace(id) + " " + host
})
