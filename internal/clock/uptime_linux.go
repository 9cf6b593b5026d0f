package clock

import (
	"os"

	"golang.org/x/sys/unix"
)

const uptimeClock = unix.CLOCK_BOOTTIME

func bootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(id), err
}
