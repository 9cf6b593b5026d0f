package clock

import "golang.org/x/sys/unix"

const uptimeClock = unix.CLOCK_MONOTONIC_RAW // here it runs on during sleep

func bootID() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }
